import { plural } from "../../client/wording.js";
import { readSubmissions, type DocumentFlags } from "../documents.js";
import { sourceName } from "../source.js";
import { show, type Globals } from "./shared.js";

export async function validate(file: string, options: Globals & DocumentFlags): Promise<void> {
  const submissions = await readSubmissions(file, options);
  const results = submissions.map(({ document: { kind, metadata }, warnings }) => ({
    valid: true,
    kind,
    name: metadata.name,
    generateName: metadata.generateName,
    warnings,
  }));
  const tally = results.length > 1 ? ` (${plural(results.length, "document")})` : "";
  show(options, results.length > 1 ? results : results[0], () => [`${sourceName(file)} is valid${tally}.`]);
}
