import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "../../client/client.js";
import { hasCode, SortieError } from "../../client/errors.js";
import { describeBackfill } from "../../client/why-standing.js";
import { runArguments } from "../../client/wording.js";
import type { BackfillSummary, RunId } from "../../spec/summary.js";
import { EXIT } from "../failure.js";
import { interruption } from "../signals.js";
import { stderr } from "../terminal/output.js";
import { note, show, withClient, type Globals } from "./shared.js";

const POLL_MS = 250;
/** In a pipe, where each report is a line. */
const QUIET_MS = 10_000;

interface BackfillFlags extends Globals {
  from?: string;
  to?: string;
  parallelism?: number;
  cancel?: boolean;
  detach?: boolean;
}

export function backfill(name: string, options: BackfillFlags): Promise<number> {
  const { from, to = new Date().toISOString(), parallelism, cancel, detach } = options;
  if (from === undefined && !cancel) throw new SortieError("Invalid", "Say where the range starts, with --from TIME.");
  return withClient(options, async (client) => {
    const id = await (cancel ? client.cancelBackfill(name) : client.backfill(name, { from: from!, to, parallelism }));
    const isFollowed = !cancel && !detach;
    const summary = isFollowed ? await follow(client, id) : await backfillOf(client, id);
    show(options, summary, () => [`${name}: ${describeBackfill(summary)}`]);
    if (!isFollowed) return EXIT.ok;
    if (summary.state !== "Running")
      return summary.state === "Finished" && summary.failed === 0 ? EXIT.ok : EXIT.failed;
    note(`It goes on whenever an engine is up. Stop it with \`sortie backfill ${runArguments(id)} --cancel\`.`);
    return EXIT.interrupted;
  });
}

async function backfillOf(client: Client, id: RunId): Promise<BackfillSummary> {
  return (await client.get(id)).schedule!.backfill!;
}

async function follow(client: Client, id: RunId): Promise<BackfillSummary> {
  const interrupted = interruption();
  let summary = await backfillOf(client, id);
  let reportedAt = -Infinity;
  while (summary.state === "Running" && !interrupted.aborted) {
    if (stderr.isTerminal) stderr.setStatus([describeBackfill(summary)]);
    else if (performance.now() - reportedAt > QUIET_MS) {
      reportedAt = performance.now();
      note(describeBackfill(summary));
    }
    await delay(POLL_MS);
    summary = await backfillOf(client, id).catch((error) =>
      hasCode(error, "Unavailable") ? summary : Promise.reject(error),
    );
  }
  stderr.setStatus(undefined);
  return summary;
}
