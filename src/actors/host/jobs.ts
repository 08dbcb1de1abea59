import { messageOf } from "../../spec/text.js";
import { backoff } from "../backoff.js";
import { sleep } from "../ports/clock.js";
import type { Execution, ExecutionKind } from "../run/execution.js";
import { RunFault, type Job, type Perform, type Work } from "./job.js";
import type { RunHost } from "./run-host.js";

/** Shared, because an error of its own for each of many thousand cancellations would be slow. */
const CANCELLED = new Error("no longer called for");

/** One job at a time, so that a stop waits for the create before it, and a release for the request. */
interface Lane {
  name: string;
  work: Work;
  controller: AbortController;
}

const LANES_OF_THEIR_OWN = new Set<Work["type"]>(["deadline", "inspect", "planBackfill", "followBacklog"]);

function laneOf(work: Work): string {
  if (LANES_OF_THEIR_OWN.has(work.type)) return work.type;
  const attempt = "attempt" in work ? work.attempt : "";
  return work.type === "acquireToken" || work.type === "releaseToken" ? `token${attempt}` : `resource${attempt}`;
}

function isSame(one: Work, other: Work): boolean {
  if ("round" in one && "round" in other) return one.round === other.round;
  if (one.type !== "deadline" || other.type !== "deadline") return one.type === other.type;
  const [a, b] = [one.deadline, other.deadline];
  return a.at === b.at && a.name === b.name && a.attempt === b.attempt;
}

function jobOf<Kind extends ExecutionKind>(
  host: RunHost,
  execution: Execution<Kind>,
  signal: AbortSignal,
  repeated: boolean,
): Job<Kind> {
  const { services, run } = host;
  const update: Job["update"] = (change) => host.update(execution, change);
  const send: Job["send"] = (event) => update((sendNow) => void sendNow(event));
  return {
    services,
    run,
    execution,
    signal,
    repeated,
    update,
    send,
    read: (view) => host.read(view),
    on: (other) => jobOf(host, other, signal, repeated),
  };
}

interface Agenda {
  wanted: Work[];
  /** Asked for from outside the machine, and wanted until it has been done once. */
  inspection?: Work;
  lanes: Lane[];
}

/** Keeps the work in progress for a run equal to what its committed state calls for. */
export class Jobs {
  private readonly agendas = new Map<Execution, Agenda>();

  constructor(
    private readonly host: RunHost,
    private readonly perform: Perform,
  ) {}

  /** Only while the execution's state is the committed one. */
  reconcile(execution: Execution, repeated: boolean): void {
    const { effects, deadline } = execution.intent();
    const agenda = this.agendaOf(execution);
    agenda.wanted = deadline ? [...effects, { type: "deadline", deadline }] : effects;
    this.align(execution, agenda, repeated);
  }

  inspect(execution: Execution, attempt = 0): void {
    const agenda = this.agendaOf(execution);
    agenda.inspection = { type: "inspect", attempt };
    this.align(execution, agenda, false);
  }

  cancelAll(): void {
    for (const { lanes } of this.agendas.values()) for (const lane of lanes) lane.controller.abort(CANCELLED);
    this.agendas.clear();
  }

  private agendaOf(execution: Execution): Agenda {
    return this.agendas.getOrInsertComputed(execution, () => ({ wanted: [], lanes: [] }));
  }

  private align(execution: Execution, agenda: Agenda, repeated: boolean): void {
    if (this.host.isClosed) return;
    const wanted = agenda.inspection ? [...agenda.wanted, agenda.inspection] : agenda.wanted;
    for (const { name, work, controller } of agenda.lanes) {
      if (!wanted.some((each) => isSame(each, work) && laneOf(each) === name)) controller.abort(CANCELLED);
    }
    for (const work of wanted) {
      const name = laneOf(work);
      if (agenda.lanes.some((lane) => lane.name === name)) continue;
      const lane = { name, work, controller: new AbortController() };
      agenda.lanes.push(lane);
      void this.carryOut(execution, agenda, lane, repeated);
    }
    if (agenda.lanes.length === 0) this.agendas.delete(execution);
  }

  private async carryOut(execution: Execution, agenda: Agenda, lane: Lane, repeated: boolean): Promise<void> {
    const { host } = this;
    const { services, run } = host;
    const {
      work,
      controller: { signal },
    } = lane;
    for (let failures = 0; !signal.aborted; failures++) {
      try {
        await this.perform(jobOf(host, execution, signal, repeated || failures > 0), work);
        if (work.type === "inspect") break;
      } catch (error) {
        if (error instanceof RunFault) return host.crash(error);
        if (signal.aborted) break;
        const fields = { ...run.id, path: execution.path, work: work.type, error: messageOf(error) };
        services.logger[failures === 0 ? "warn" : "debug"](fields, "work failed, and will be tried again");
      }
      if (!signal.aborted) await sleep(services.clock, backoff(failures, 100, 10_000), signal);
    }
    if (agenda.inspection === work) agenda.inspection = undefined;
    agenda.lanes.splice(agenda.lanes.indexOf(lane), 1);
    this.align(execution, agenda, false);
  }
}
