import type { Accepted, Client } from "../../client/client.js";
import { SortieError } from "../../client/errors.js";
import { count, describeIndexes, plural } from "../../client/wording.js";
import type { Summary } from "../../spec/summary.js";
import { EXIT, exitCodeOf, problemOf, type Problem } from "../failure.js";
import { readSubmissions, settingsOf, type DocumentFlags } from "../documents.js";
import { interruption } from "../signals.js";
import { stderr, stdout } from "../terminal/output.js";
import type { Assignment } from "../values.js";
import { exitCodeOfRun, follow } from "./follow.js";
import { note, show, withClient, type Globals } from "./shared.js";

interface StartFlags extends Globals {
  detach?: boolean;
}

type Start = (signal?: AbortSignal) => Promise<Accepted>;

export async function run(file: string, options: StartFlags & DocumentFlags): Promise<number> {
  const submissions = await readSubmissions(file, options);
  return withClient(options, (client) => {
    const starts = submissions.map(
      ({ document, inputs, items }): Start =>
        (signal) =>
          client.submit(document, { inputs, items, signal }),
    );
    return startAll(client, starts, options);
  });
}

export function recover(
  name: string,
  options: StartFlags & { set?: Assignment[]; dryRun?: boolean },
): Promise<number | void> {
  const set = settingsOf(options.set ?? []);
  return withClient(options, async (client) => {
    if (!options.dryRun) return startAll(client, [(signal) => client.recover(name, { set, signal })], options);
    show(options, await client.previewRecovery(name, { set }), ({ keep, run: again, indexes }) => {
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
      const accepted = await start(client.temporary ? undefined : interrupted);
      if (accepted.duplicate)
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
      if (starts.length === 1) throw cause;
      const problem = problemOf(cause);
      stderr.print([["red", "error: "], problem.error.message]);
      outcomes.push(problem);
    }
  }

  const results: (Summary | Problem)[] = [];
  let exitCode: number = EXIT.ok;
  for (const outcome of outcomes) {
    if ("error" in outcome) {
      results.push(outcome);
      exitCode = Math.max(exitCode, exitCodeOf(outcome));
    } else if (!options.detach) {
      const summary = await follow(client, outcome, { ...options, own: true, interrupted });
      results.push(summary);
      exitCode = Math.max(exitCode, exitCodeOfRun(summary));
    } else if (options.json) results.push(await client.get(outcome));
    else stdout.print(outcome.name);
  }
  if (options.json) stdout.json(starts.length === 1 ? results[0] : results);
  return exitCode;
}
