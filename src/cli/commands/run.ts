import type { Client } from "../../client/client.js";
import { SortieError } from "../../client/errors.js";
import type { Accepted } from "../../client/types.js";
import { count, describeIndexes, describeNames, plural, shellWord } from "../../client/wording.js";
import { isStanding, type Summary } from "../../spec/summary.js";
import { settingsOf } from "../assignments.js";
import { EXIT, exitCodeOf, problemOf, type Problem } from "../failure.js";
import {
  batchOfRef,
  needsEngine,
  readBatch,
  submissionsOf,
  type DocumentFlags,
  type Submission,
} from "../documents.js";
import { interruption } from "../signals.js";
import { stderr, stdout } from "../terminal/output.js";
import type { Assignment } from "../values.js";
import type { PackageFlags } from "./flyte.js";
import { exitCodeOfRun, follow } from "./follow.js";
import { note, show, withClient, type Globals } from "./shared.js";

interface StartFlags extends Globals {
  detach?: boolean;
}

interface Start {
  submit(signal?: AbortSignal): Promise<Accepted>;
  /** What follows may use it, and must not run on an older version. */
  isDefinition?: boolean;
  isStanding?: boolean;
}

export async function run(
  file: string | undefined,
  options: StartFlags & DocumentFlags & PackageFlags & { ref?: string },
): Promise<number> {
  const { ref } = options;
  if ((file === undefined) === (ref === undefined))
    throw new SortieError("Invalid", "Name one file, or a definition with --ref NAME.");
  if (file !== undefined && (options.workflow !== undefined || /\.(tgz|tar\.gz)$/.test(file)))
    return runPackage(file, options);
  const batch = file === undefined ? batchOfRef(ref!) : await readBatch(file, options);
  const check = async (client?: Client): Promise<Submission[]> =>
    requireInputs(await submissionsOf(batch, options, client));
  const checked = needsEngine(batch) ? undefined : await check();
  // A pipeline or a schedule outlives the command, as a detached run does.
  const detach = options.detach || batch.documents.some(isStanding);
  return withClient({ ...options, detach }, async (client) => {
    const starts = (checked ?? (await check(client))).map(({ document, inputs, items }): Start => ({
      submit: (signal) => client.submit(document, { inputs, items, signal }),
      isDefinition: document.kind === "Definition",
      isStanding: isStanding(document),
    }));
    return startAll(
      client,
      starts.sort((a, b) => Number(b.isDefinition) - Number(a.isDefinition)),
      options,
    );
  });
}

function requireInputs(submissions: Submission[]): Submission[] {
  const missing = [...new Set(submissions.flatMap((each) => each.missing))];
  if (missing.length === 0) return submissions;
  const flags = missing.map((name) => `--input ${shellWord(name)}=VALUE`).join(" ");
  throw new SortieError(
    "Invalid",
    `${missing.length > 1 ? "Required inputs have" : "A required input has"} no value. Add ${flags}`,
  );
}

async function runPackage(file: string, options: StartFlags & PackageFlags): Promise<number> {
  const documentFor = await (await import("./flyte.js")).preparePackage(file, options);
  return withClient(options, async (client) => {
    const document = await documentFor(client);
    return startAll(client, [{ submit: (signal) => client.submit(document, { signal }) }], options);
  });
}

export function recover(
  name: string,
  options: StartFlags & { set?: Assignment[]; dryRun?: boolean },
): Promise<number | void> {
  const set = settingsOf(options.set ?? []);
  return withClient(options, async (client) => {
    if (!options.dryRun)
      return startAll(client, [{ submit: (signal) => client.recover(name, { set, signal }) }], options);
    show(options, await client.previewRecovery(name, { set }), ({ keep, run: again, indexes, nodes }) => {
      if (nodes)
        return [
          `A recovery of ${name} would keep ${plural(keep, "node")} and run ${count(again)} (${describeNames(nodes)}).`,
        ];
      const which = indexes.length > 0 ? ` (${describeIndexes(indexes, again)})` : "";
      return [`A recovery of ${name} would keep ${plural(keep, "task")} and run ${count(again)}${which}.`];
    });
  });
}

/** All are submitted before any is followed. Of several, one that is refused does not strand the others. */
async function startAll(client: Client, starts: Start[], options: StartFlags): Promise<number> {
  const interrupted = interruption();
  const outcomes: (Accepted | Problem)[] = [];
  for (const start of starts) {
    try {
      interrupted.throwIfAborted();
      // On a temporary engine the answer is worth waiting for, so that the run can be aborted.
      const accepted = await start.submit(client.temporary ? undefined : interrupted);
      if (accepted.version !== undefined)
        tellStored(accepted, options.json || starts.some((each) => !each.isDefinition));
      else if (accepted.updated) note(`Updated ${accepted.name}.`);
      else if (accepted.duplicate && start.isStanding) note(`${accepted.name} is unchanged.`);
      else if (accepted.duplicate)
        note(`${accepted.name} was submitted before, so this is that run. For a new one each time, use generateName.`);
      else if (!options.detach) note(`Started ${accepted.name}.`);
      outcomes.push(accepted);
    } catch (error) {
      const cause =
        error === interrupted.reason
          ? new SortieError(
              "Internal",
              "Interrupted before the engine answered. `sortie list` shows whether the run started.",
            )
          : error;
      if (starts.length === 1 || start.isDefinition) throw cause;
      const problem = problemOf(cause);
      stderr.print([["red", "error: "], problem.error.message]);
      outcomes.push(problem);
    }
  }

  const results: (Summary | Accepted | Problem)[] = [];
  let exitCode: number = EXIT.ok;
  for (const outcome of outcomes) {
    if ("error" in outcome) {
      results.push(outcome);
      exitCode = Math.max(exitCode, exitCodeOf(outcome));
    } else if (outcome.version !== undefined) results.push(outcome);
    else if (!options.detach) {
      const summary = await follow(client, outcome, { ...options, own: true, interrupted });
      results.push(summary);
      exitCode = Math.max(exitCode, exitCodeOfRun(summary));
    } else if (options.json) results.push(await client.get(outcome));
    else stdout.print(outcome.name);
  }
  if (options.json) stdout.json(starts.length === 1 ? results[0] : results);
  return exitCode;
}

/** Where runs follow, stdout is theirs. */
function tellStored({ name, version, duplicate }: Accepted, isAside: boolean): void {
  const text = duplicate
    ? `The definition ${name} is unchanged, at version ${version}.`
    : `Stored the definition ${name} as version ${version}.`;
  if (isAside) note(text);
  else stdout.print(text);
}
