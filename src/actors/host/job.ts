import type { Deadline, Effect } from "../../machines/execution.js";
import type { Execution, ExecutionKind } from "../run/execution.js";
import type { ExecutionEvent } from "../run/records.js";
import type { Run } from "../run/run.js";
import type { Services } from "../services.js";

/** An effect, a deadline to deliver, or a live read that a hint has called for. */
export type Work = Effect | { type: "deadline"; deadline: Deadline } | { type: "inspect"; attempt: number };

/** Gives an event to the execution's actor, and says whether it changed anything. */
export type Send = (event: ExecutionEvent) => boolean;

/** One piece of work in progress. If it throws, or ends while its state still calls for it, it is done again. */
export interface Job<Kind extends ExecutionKind = ExecutionKind> {
  services: Services;
  run: Run;
  execution: Execution<Kind>;
  /** Aborted once the committed state no longer calls for it. */
  signal: AbortSignal;
  /** It may have been begun before, by this engine or an earlier one. */
  repeated: boolean;
  /** Calls `change` between two commits, and resolves once what it sent is committed. */
  update(change: (send: Send) => void): Promise<void>;
  send(event: ExecutionEvent): Promise<void>;
  /** Calls `view` when the state is the committed one. For work that acts on more than its effect says. */
  read<Result>(view: () => Result): Promise<Result>;
  /** The same job, for another execution of its run. */
  on<Other extends ExecutionKind>(execution: Execution<Other>): Job<Other>;
}

export type Perform = (job: Job, work: Work) => Promise<void>;

/** Code that should be pure has thrown. Trying again cannot help, so the run is rebuilt, and in the end parked. */
export class RunFault extends Error {
  override name = "RunFault";
}
