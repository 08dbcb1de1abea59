import type { Client } from "../../client/client.js";
import { hasCode } from "../../client/errors.js";
import { flatten } from "../../client/nodes.js";
import { why } from "../../client/why.js";
import { runArguments, shellWord } from "../../client/wording.js";
import { hasResult, isFinished, isStanding, type RunId, type Summary } from "../../spec/summary.js";
import { EXIT } from "../failure.js";
import { interruption } from "../signals.js";
import { stderr, stdout } from "../terminal/output.js";
import { Progress } from "../terminal/progress.js";
import { standingResultView } from "../terminal/standing-views.js";
import { explanationView, resultView } from "../terminal/views.js";
import { LiveLogs, showLogTail } from "./live-logs.js";
import { note, type Globals } from "./shared.js";

export interface Following extends Globals {
  /** The command started the run, so it shows a lone task's logs, and an interruption concerns the run. */
  own: boolean;
  interrupted: AbortSignal;
}

/** Shows a run's progress and then its result. An interruption gives the summary as it is by then. */
export async function follow(client: Client, run: RunId, options: Following): Promise<Summary> {
  const progress = new Progress(stderr, options.stateDir ? ` --state-dir ${shellWord(options.stateDir)}` : "");
  const logs = options.own ? new LiveLogs(client, run) : undefined;
  let latest: Summary | undefined;
  let lookingAtChildren: Promise<unknown> | undefined;
  const wait = (signal?: AbortSignal): Promise<Summary> =>
    client.wait(run, {
      signal,
      onUnavailable: () => progress.unavailable(),
      onProgress: (summary) => {
        latest = summary;
        progress.update(summary);
        logs?.update(summary);
        // A look that fails is made again with the next summary.
        lookingAtChildren ??= showChildGates(client, summary, progress)
          .catch(() => {})
          .finally(() => (lookingAtChildren = undefined));
      },
    });

  let summary: Summary;
  try {
    summary = await wait(options.interrupted).catch(async (error) => {
      if (!options.interrupted.aborted) throw error;
      if (!(options.own && client.temporary)) return latest ?? client.get(run);
      note(`Aborting ${run.name}, because its engine is temporary. With \`sortie up\`, runs outlast this command.`);
      const again = latest?.kind === "Task" ? undefined : interruption();
      if (latest?.kind === "Workflow") note("Any finally nodes still run. Ctrl-C again stops those too.");
      await abort(client, run, false);
      return wait(again).catch(async (next) => {
        if (!again?.aborted) throw next;
        await abort(client, run, true);
        return wait();
      });
    });
    progress.finish(summary);
    if (isFinished(summary.phase)) await logs?.finish(summary);
  } finally {
    logs?.stop();
    progress.stop();
    stderr.endLine();
  }

  if (isStanding(summary) && hasResult(summary)) {
    if (!options.json) stdout.printAll(standingResultView(summary));
    if (isTroubled(summary)) (options.json ? stderr : stdout).printAll(["", ...explanationView(why(summary))]);
    return summary;
  }
  if (!isFinished(summary.phase)) {
    const fate = client.temporary ? "is not finished, and goes on whenever an engine is up" : "goes on";
    note(
      `${run.name} ${fate}. Follow it with \`sortie wait ${runArguments(run)}\`, or stop it with \`sortie abort ${runArguments(run)}\`.`,
    );
    return summary;
  }
  const hasFailures = summary.phase === "Failed" || summary.counts.failed > 0 || summary.failuresWithin;
  // The result is known, so an engine that has gone since must not take it away.
  const traced = summary.nodes && summary.failure && (await client.why(summary).catch(() => undefined));
  const explanation = traced ?? why(summary);
  if (explanation.origin && !logs?.complete) await showLogTail(client, explanation.origin, run);
  if (!options.json) stdout.printAll(resultView(summary));
  if (hasFailures) (options.json ? stderr : stdout).printAll(["", ...explanationView(explanation)]);
  else if (summary.phase === "Aborted") note(explanation.cause);
  return summary;
}

async function abort(client: Client, run: RunId, force: boolean): Promise<void> {
  await client.abort(run, { reason: "Interrupted on the command line", force: force || undefined }).catch((refusal) => {
    if (!hasCode(refusal, "NotApplicable")) throw refusal;
  });
}

/** A gate in a child run is not in its parent's summary, and would hold the parent up unseen. */
async function showChildGates(client: Client, parent: Summary, progress: Progress): Promise<void> {
  for (const { childRun: name, phase } of flatten(parent.nodes)) {
    if (name === undefined || phase !== "Running") continue;
    const child = await client.get({ namespace: parent.namespace, name });
    progress.nodes.showGates(child);
    await showChildGates(client, child, progress);
  }
}

function isTroubled({ state }: Summary): boolean {
  return state === "Crashing" || state === "Failed";
}

export function exitCodeOfRun(summary: Summary): number {
  const { phase } = summary;
  if (!hasResult(summary)) return EXIT.interrupted;
  if (!isFinished(phase)) return isTroubled(summary) ? EXIT.failed : EXIT.ok;
  return phase === "Succeeded" ? EXIT.ok : EXIT.failed;
}
