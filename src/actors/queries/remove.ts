import { QueryError, type Queries } from "../../spec/queries.js";
import { isFinished } from "../../spec/summary.js";
import { messageOf } from "../../spec/text.js";
import { sleep } from "../ports/clock.js";
import type { RunReader } from "./runs.js";
import { getSummary } from "./summaries.js";

/** A run that has just finished settles as soon as its pods are gone. */
const SETTLING_MS = 10_000;
const POLL_MS = 50;

export async function removeRun(
  reader: RunReader,
  query: Parameters<Queries["remove"]>[0],
): ReturnType<Queries["remove"]> {
  const { clock, retention, capacity, signal } = reader.services;
  const { namespace, name, uid, phase } = await getSummary(reader, query);
  if (uid !== query.uid) throw new QueryError("NotFound", `the run ${name} has another uid`);
  if (!isFinished(phase)) return { removed: false };
  const deadline = clock.now() + SETTLING_MS;
  while (reader.supervisor.hasOnRoster(query)) {
    signal.throwIfAborted();
    if (clock.now() > deadline) throw new QueryError("Invalid", `${name} is still releasing its pods; try again soon`);
    await sleep(clock, POLL_MS, signal);
  }
  try {
    await retention.remove({ namespace, name, uid });
    return { removed: true };
  } catch (error) {
    if (error instanceof QueryError) throw error;
    const cure = capacity?.isFull ? "NATS is still full, so delete larger runs, and then this one again" : "try again";
    throw new QueryError("Unavailable", `${name} may be deleted only in part (${messageOf(error)}); ${cure}`);
  }
}
