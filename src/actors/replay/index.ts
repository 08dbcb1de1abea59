import type { Deadline, Effect, Intent } from "../../machines/execution.js";
import type { Summary } from "../../spec/summary.js";
import { ReplayError, type LogRecord } from "../run/records.js";
import type { Run } from "../run/run.js";
import { faultOfCheckpoint, runBegunBy } from "../run/snapshot.js";
import { runSummary } from "../run/summary.js";

export { ExportError, readExport, recordsIn } from "./export.js";
export { ReplayError, type LogRecord };

export interface ReplayStep {
  record: LogRecord;
  /** Absent for the first record. */
  from: string | undefined;
  to: string;
  /** Those that the new state calls for and the old one did not. */
  effects: Effect[];
  /** Where it is new too. */
  deadline?: Deadline;
  divergence?: string;
}

/** Sends a log through the machines that ran it, one record at a time, with no I/O. */
export class Replay {
  private current: Run | undefined;

  get run(): Run {
    if (!this.current) throw new ReplayError("the log has no records");
    return this.current;
  }

  step(record: LogRecord): ReplayStep {
    const known = this.current?.find(record.path);
    const from = known?.state;
    const before = known?.intent();
    const divergence = this.apply(record);
    const execution = this.run.find(record.path)!;
    const { effects, deadline } = newIn(execution.intent(), before);
    return { record, from, to: execution.state, effects, deadline, divergence };
  }

  summary(): Summary {
    return runSummary(this.run);
  }

  contextOf(path: string): unknown {
    return this.run.find(path)?.context;
  }

  /** A step that says only how it diverges, if it does. */
  apply(record: LogRecord): string | undefined {
    try {
      this.current ??= runBegunBy(record);
      return this.current.replay(record) ?? faultOfCheckpoint(this.current, record);
    } catch (error) {
      if (error instanceof ReplayError) throw error;
      throw new ReplayError(`record ${record.n} cannot be applied: ${(error as Error).message}`, { cause: error });
    }
  }
}

export function newIn({ effects, deadline }: Intent, before: Intent | undefined): Intent {
  return {
    effects: effects.filter((effect) => !before?.effects.some((old) => isSame(old, effect))),
    deadline: deadline && isSame(deadline, before?.deadline) ? undefined : deadline,
  };
}

function isSame(one: object, other: object | undefined): boolean {
  return Object.entries(one).every(([key, value]) => (other as Record<string, unknown> | undefined)?.[key] === value);
}
