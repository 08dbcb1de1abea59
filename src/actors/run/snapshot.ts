import { canonicalJson } from "../../spec/json.js";
import { isStanding } from "../../spec/summary.js";
import { checkFormat, ReplayError, type Checkpointed, type LogRecord } from "./records.js";
import { Run } from "./run.js";

/**
 * Raise it with any change to a snapshot, or to the context of a machine that is in one, and migrate the older ones in
 * `runBegunBy`: a trimmed log has nothing before its first.
 */
const SNAPSHOT_VERSION = 1;

/** Their logs grow without end, and all their state is one machine's. */
export const hasCheckpoints = (run: { kind: string }): boolean => isStanding(run);

export function checkpointOf({ accepted, createdAt, lastMessage, root }: Run): Checkpointed {
  const snapshot = { accepted, createdAt, lastMessage, context: root.context };
  return { type: "checkpointed", version: SNAPSHOT_VERSION, snapshot };
}

/** The run just before its acceptance or a checkpoint. That record still has to be replayed, like the others. */
export function runBegunBy(record: LogRecord): Run {
  checkFormat(record);
  const { n, at, event, state } = record;
  if (event.type === "accepted") return new Run(event, at);
  if (event.type !== "checkpointed") throw new ReplayError("the log does not begin with the run's acceptance");
  const { version, snapshot } = event;
  if (version !== SNAPSHOT_VERSION)
    throw new ReplayError(`the snapshot has version ${version}, and this release reads version ${SNAPSHOT_VERSION}`);
  const run = new Run(snapshot.accepted, snapshot.createdAt, { state, context: snapshot.context });
  run.length = n;
  run.lastMessage = snapshot.lastMessage;
  return run;
}

/** Call it right after the run has applied the record. A snapshot of another version is never used, so it passes. */
export function faultOfCheckpoint(run: Run, { n, event }: LogRecord): string | undefined {
  if (event.type !== "checkpointed" || event.version !== SNAPSHOT_VERSION) return undefined;
  if (canonicalJson(event) === canonicalJson(checkpointOf(run))) return undefined;
  return `record ${n} is a checkpoint that differs from the state that the records before it lead to`;
}
