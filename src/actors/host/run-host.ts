import { stringifyJson } from "../../spec/json.js";
import { ENTRY_BYTES } from "../ports/journal.js";
import type { Execution } from "../run/execution.js";
import { logOf, type ExecutionEvent, type Origin, type RunEvent } from "../run/records.js";
import type { Run } from "../run/run.js";
import { stepOf } from "../run/steps.js";
import type { Services } from "../services.js";
import { Checkpoints } from "./checkpoints.js";
import type { Perform } from "./job.js";
import { Jobs } from "./jobs.js";
import type { Loaded } from "./load.js";
import type { Outbox } from "./outbox.js";

/** A commit takes inputs up to the first size and steps up to the second, which leaves room for one large record more. */
const INPUT_BYTES = 128 * 1024;
const STEP_BYTES = 256 * 1024;
/** Hints beyond this many are dropped, as any hint may be. The sweep makes up for them. */
const MOST_WAITING_HINTS = 200_000;

/** The host has crashed, was fenced or has settled. Whoever asked looks the run up again. */
export class HostClosed extends Error {
  override name = "HostClosed";
}

export class Fenced extends Error {
  override name = "Fenced";
}

export class CommitTooLarge extends Error {
  override name = "CommitTooLarge";
}

export type RecordEvent = (event: ExecutionEvent | RunEvent, origin?: Origin) => boolean;

interface Input {
  execution: Execution;
  change(send: RecordEvent): void;
  done?: { resolve(): void; reject(error: Error): void };
}

export interface HostListener {
  /** The run has ended and holds nothing. It is called once. */
  onDone(host: RunHost): void;
  onCrash(host: RunHost, error: unknown): void;
}

/**
 * The one writer of a run. It applies inputs, commits their records as one entry, and only then lets effects, events
 * and readers see the new state. What arrives during a commit goes into the next.
 */
export class RunHost {
  readonly run: Run;
  readonly outbox: Outbox;
  readonly jobs: Jobs;
  isClosed = false;
  /** Set while the state is ahead of the log, which is when readers have to wait. */
  busySince: number | undefined;
  private revision: number;
  private readonly checkpoints: Checkpoints;
  private listener: HostListener | undefined;
  private isDone = false;
  private isPumping = true;
  private urgent: Input[] = [];
  private inputs: Input[] = [];
  private readonly readers: (() => void)[] = [];
  private readonly watchers: (() => void)[] = [];
  private batch = newBatch();
  private awaitedCommit: (() => Promise<void>) | undefined;

  constructor(
    readonly services: Services,
    perform: Perform,
    loaded: Loaded,
  ) {
    ({ run: this.run, outbox: this.outbox, revision: this.revision } = loaded);
    this.busySince = services.clock.now();
    this.jobs = new Jobs(this, perform);
    this.checkpoints = new Checkpoints(this.run, loaded.start);
  }

  /** Makes the first commit: the run's acceptance, or a new leader's claim. Throws `Fenced` where the log has moved on. */
  async begin(event: RunEvent, origin?: Origin): Promise<void> {
    // A replay takes the time of the first record for that of the run.
    this.record(this.run.root, event, origin, event.type === "accepted" ? this.run.createdAt : undefined);
    this.takeSteps();
    await this.commit();
  }

  /** Commits an event for each of these executions, before any work has started. */
  async prepare(events: Iterable<[Execution, ExecutionEvent]>): Promise<void> {
    for (const [execution, event] of events) {
      this.record(execution, event);
      if (this.batch.bytes >= STEP_BYTES) await this.commit();
    }
    await this.commit();
  }

  /** Starts the work that the state calls for. `recovered` says that some of it may have been begun before. */
  start(listener: HostListener, recovered: boolean): void {
    this.listener = listener;
    void this.pump(recovered);
  }

  /** Resolves once what `change` sent is committed. Commands are urgent: they go before a backlog of sightings. */
  update(execution: Execution, change: Input["change"], urgent = false): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.isClosed) return reject(new HostClosed());
      (urgent ? this.urgent : this.inputs).push({ execution, change, done: { resolve, reject } });
      if (urgent && this.awaitedCommit) this.services.clock.soon(() => void this.awaitedCommit?.());
      this.wake();
    });
  }

  hint(execution: Execution, change: Input["change"]): void {
    if (this.isClosed) return;
    // No event changes a run that is done, and its host may close before it commits again.
    if (this.isDone) return change(() => false);
    if (this.inputs.length >= MOST_WAITING_HINTS) return this.services.metrics.count("hintsDropped", "backlog");
    this.inputs.push({ execution, change });
    this.wake();
  }

  /** Calls `view` when the state is the committed one. */
  read<Result>(view: (run: Run) => Result): Promise<Result> {
    return new Promise((resolve, reject) => {
      const serve = (): void => {
        try {
          if (this.isClosed) throw new HostClosed();
          resolve(view(this.run));
        } catch (error) {
          reject(error);
        }
      };
      if (this.busySince !== undefined && !this.isClosed) this.readers.push(serve);
      else serve();
    });
  }

  /** Calls `view` with each committed state until it gives something, or the signal is aborted. */
  async until<Result>(view: (run: Run) => Result | undefined, signal: AbortSignal): Promise<Result | undefined> {
    while (!signal.aborted) {
      let changed!: Promise<void>;
      const result = await this.read((run) => {
        changed = new Promise((resolve) => this.watchers.push(resolve));
        return view(run);
      });
      if (result !== undefined) return result;
      await orAborted(changed, signal);
    }
    return undefined;
  }

  crash(error: unknown): void {
    if (this.isClosed) return;
    this.close();
    this.listener?.onCrash(this, error);
  }

  close(): void {
    this.isClosed = true;
    this.jobs.cancelAll();
    const closed = new HostClosed();
    for (const input of [...this.batch.inputs, ...this.urgent, ...this.inputs]) input.done?.reject(closed);
    this.urgent = [];
    this.inputs = [];
    this.serveReaders();
  }

  private wake(): void {
    if (this.isPumping) return;
    this.isPumping = true;
    this.services.clock.soon(() => void this.pump(false));
  }

  private async pump(recovered: boolean): Promise<void> {
    try {
      this.expose(recovered);
      while (!this.isClosed && this.urgent.length + this.inputs.length + this.run.stirred.size > 0) {
        await this.commitInTurn();
        this.expose(false);
      }
      this.isPumping = false;
    } catch (error) {
      this.crash(error);
    }
  }

  /** A command skips the line, also one that comes during the wait. */
  private commitInTurn(): Promise<void> {
    if (this.urgent.length > 0) return this.commitInputs();
    return new Promise((resolve, reject) => {
      const commit = async (): Promise<void> => {
        if (this.awaitedCommit !== commit) return;
        this.awaitedCommit = undefined;
        await this.commitInputs().then(resolve, reject);
      };
      this.awaitedCommit = commit;
      const { api, commitTurn } = this.services;
      void (api.nextBeat()?.then(() => commitTurn(commit)) ?? commitTurn(commit));
    });
  }

  private async commitInputs(): Promise<void> {
    if (this.isClosed) return;
    this.busySince = this.services.clock.now();
    this.urgent = this.takeInputs(this.urgent);
    this.inputs = this.takeInputs(this.inputs);
    this.takeSteps();
    await this.commit();
  }

  /** Gives those that did not fit. */
  private takeInputs(inputs: Input[]): Input[] {
    let taken = 0;
    for (; taken < inputs.length && this.batch.bytes < INPUT_BYTES; taken++) {
      const input = inputs[taken]!;
      if (input.done) this.batch.inputs.push(input);
      input.change((event, origin) => this.record(input.execution, event, origin));
    }
    return inputs.slice(taken);
  }

  private takeSteps(): void {
    const { stirred } = this.run;
    for (const execution of stirred) {
      if (this.batch.bytes >= STEP_BYTES) return;
      stirred.delete(execution);
      const step = stepOf(execution, this.run.signals);
      if (step) this.record(step.to, step.event);
    }
  }

  private record(
    execution: Execution,
    event: ExecutionEvent | RunEvent,
    origin?: Origin,
    at = this.services.clock.now(),
  ): boolean {
    const record = this.run.record(execution, event, at, origin);
    if (!record) return false;
    const text = stringifyJson(record);
    this.batch.records.push(text);
    this.batch.bytes += Buffer.byteLength(text) + 1;
    this.outbox.note(record);
    return true;
  }

  private async commit(): Promise<void> {
    const { journal, signal } = this.services;
    const { records, bytes } = this.batch;
    if (bytes > ENTRY_BYTES) throw new CommitTooLarge(`a commit of ${bytes} bytes does not fit in the log`);
    const checkpoint = this.checkpoints.due(bytes, this.revision, this.outbox.announced);
    if (checkpoint) this.record(this.run.root, checkpoint);
    if (records.length === 0) return;
    const { announced } = this.outbox;
    const start = this.checkpoints.startFor(announced);
    const body = `{"announced":${announced},${start ? `"start":${start},` : ""}"records":[${records.join(",")}]}`;
    this.services.retention.uses.note(this.run.id, body, records.length === this.run.length);
    const result = await journal.append(logOf(this.run.id), body, this.revision, signal);
    if (result.kind === "conflict") throw new Fenced("another writer has the run's log");
    this.revision = result.revision;
    this.batch = { ...this.batch, records: [], bytes: 0 };
  }

  /** The state is the committed one, until the next input is applied. */
  private expose(recovered: boolean): void {
    if (this.isClosed) return;
    const { inputs } = this.batch;
    this.busySince = undefined;
    for (const execution of this.run.changed) this.jobs.reconcile(execution, recovered);
    this.run.changed.clear();
    this.batch = newBatch();
    this.outbox.release(this.services.bulletin, this.services.signal);
    // After a burst whose events were slow to go out, there may be no further commit to name a recent checkpoint.
    if (this.checkpoints.takeWaiting())
      this.outbox.drained().then(
        () => this.hint(this.run.root, () => undefined),
        () => undefined,
      );
    for (const input of inputs) input.done!.resolve();
    this.serveReaders();
    if (this.isDone || !this.run.root.isDone) return;
    this.isDone = true;
    this.listener!.onDone(this);
  }

  private serveReaders(): void {
    for (const wake of this.watchers.splice(0)) wake();
    for (const serve of this.readers.splice(0)) serve();
  }
}

function newBatch(): { records: string[]; bytes: number; inputs: Input[] } {
  return { records: [], bytes: 0, inputs: [] };
}

function orAborted(waiting: Promise<void>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      signal.removeEventListener("abort", end);
      resolve();
    };
    signal.addEventListener("abort", end);
    if (signal.aborted) end();
    void waiting.then(end);
  });
}
