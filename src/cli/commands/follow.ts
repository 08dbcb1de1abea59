import type { Client } from "../../client/client.js";
import { hasCode } from "../../client/errors.js";
import { why } from "../../client/why.js";
import { runArguments } from "../../client/wording.js";
import { isFinished, type RunId, type Summary } from "../../spec/summary.js";
import { EXIT } from "../failure.js";
import { stderr, stdout } from "../terminal/output.js";
import { Progress } from "../terminal/progress.js";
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
  const progress = new Progress(stderr);
  const logs = options.own ? new LiveLogs(client, run) : undefined;
  let latest: Summary | undefined;
  const wait = (signal?: AbortSignal): Promise<Summary> =>
    client.wait(run, {
      signal,
      onUnavailable: () => progress.unavailable(),
      onProgress: (summary) => {
        latest = summary;
        progress.update(summary);
        logs?.update(summary);
      },
    });

  let summary: Summary;
  try {
    summary = await wait(options.interrupted).catch(async (error) => {
      if (!options.interrupted.aborted) throw error;
      if (!(options.own && client.temporary)) return latest ?? client.get(run);
      note(`Aborting ${run.name}, because its engine is temporary. With \`sortie up\`, runs outlast this command.`);
      await client.abort(run, { reason: "Interrupted on the command line" }).catch((refusal) => {
        if (!hasCode(refusal, "NotApplicable")) throw refusal;
      });
      return wait();
    });
    if (isFinished(summary.phase)) await logs?.finish(summary);
  } finally {
    logs?.stop();
    progress.stop();
    stderr.endLine();
  }

  if (!isFinished(summary.phase)) {
    const fate = client.temporary ? "is not finished, and goes on whenever an engine is up" : "goes on";
    note(
      `${run.name} ${fate}. Follow it with \`sortie wait ${runArguments(run)}\`, or stop it with \`sortie abort ${runArguments(run)}\`.`,
    );
    return summary;
  }
  if (summary.phase === "Failed" && !logs?.complete) await showLogTail(client, summary);
  if (!options.json) stdout.printAll(resultView(summary));
  if (summary.counts.failed > 0 || summary.phase === "Failed")
    (options.json ? stderr : stdout).printAll(["", ...explanationView(why(summary))]);
  else if (summary.phase === "Aborted") note(why(summary).cause);
  return summary;
}

export function exitCodeOfRun({ phase }: Summary): number {
  if (!isFinished(phase)) return EXIT.interrupted;
  return phase === "Succeeded" ? EXIT.ok : EXIT.failed;
}
