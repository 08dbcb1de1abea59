import { plural } from "../../client/wording.js";
import { readBatch, submissionsOf, type DocumentFlags } from "../documents.js";
import { sourceName } from "../source.js";
import { note, show, type Globals } from "./shared.js";

export async function validate(file: string, options: Globals & DocumentFlags): Promise<void> {
  const submissions = await submissionsOf(await readBatch(file, options), options);
  const results = submissions.map(({ document: { kind, metadata }, warnings, missing }) => ({
    valid: true,
    kind,
    name: metadata.name,
    generateName: metadata.generateName,
    warnings,
    requiredInputs: missing.length > 0 ? missing : undefined,
  }));
  const tally = results.length > 1 ? ` (${plural(results.length, "document")})` : "";
  show(options, results.length > 1 ? results : results[0], () => [`${sourceName(file)} is valid${tally}.`]);
  const missing = [...new Set(submissions.flatMap((each) => each.missing))];
  if (missing.length > 0) note(`To run, it needs --input for ${missing.join(", ")}.`);
}
