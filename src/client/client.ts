import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import type { Command, Signal } from "../spec/command.js";
import type { Document, RunDocument } from "../spec/document.js";
import type { EventData, PublicEvent } from "../spec/events.js";
import { REFERENCE_PREFIX } from "../spec/files.js";
import { parseJson, type JsonObject } from "../spec/json.js";
import type { CleanupOptions, CleanupReport, ExecutionQuery, Queries, RunQuery } from "../spec/queries.js";
import {
  isFinished,
  type BriefSummary,
  type CacheEntry,
  type DefinitionSummary,
  type ExecutionSummary,
  type PoolSummary,
  type RunId,
  type Summary,
} from "../spec/summary.js";
import { hasCode, SortieError } from "./errors.js";
import type { Location } from "./locate.js";
import { checkName } from "./names.js";
import type { Session } from "./session.js";
import type {
  AbortOptions,
  Accepted,
  BackfillOptions,
  Cancellable,
  Eviction,
  ListOptions,
  LogsOptions,
  Place,
  RecoverOptions,
  RecoveryPreview,
  RunRef,
  StoredDefinition,
  SubmitOptions,
} from "./types.js";
import type { Uploadable } from "./upload.js";
import { untilFinished, type WaitOptions } from "./wait.js";
import { trailOf, why, type Explanation, type Subject } from "./why.js";

const PAGE_SIZE = 200;
const RETRY_PAUSE_MS = 500;

/** Made by `connect`. */
export class Client {
  constructor(
    /** For the inspector, which asks more than the SDK offers. */
    readonly session: Session,
    private readonly location: Location,
    private readonly namespace?: string,
  ) {}

  /** Whether the engine stops once its last client has closed. */
  get temporary(): boolean {
    return this.location.temporary;
  }

  /** Where tasks run, if that is known: it is for an engine that was found by its state directory. */
  get backend(): Location["backend"] {
    return this.location.backend;
  }

  /** Resolves once the engine has accepted the document, which may be YAML or JSON text. */
  async submit(source: Document | string, options: SubmitOptions = {}): Promise<Accepted> {
    const { prepare } = await import("./prepare.js");
    const { namespace, document } = await prepare(source, {
      ...options,
      namespace: options.namespace ?? this.namespace,
      workingDirectory: this.location.backend === "local" ? process.cwd() : undefined,
      storeItems: (query) => this.session.ask((queries) => queries.storeItems(query)),
    });
    this.location.wantWork();
    const answer = await this.session.send(
      namespace,
      (remote, wanted) => remote.submit(namespace, document, wanted),
      options.signal,
    );
    const { name, uid, duplicate, version, updated } = answer as EventData["dev.sortie.run.accepted"];
    return { namespace, name, uid, duplicate, ...(version !== undefined && { version }), ...(updated && { updated }) };
  }

  /**
   * Resolves once the run has finished, in whatever phase, or a pipeline or a schedule has taken up its document.
   * It outlasts a restart of the engine or of NATS.
   */
  wait(run: RunRef, options: WaitOptions = {}): Promise<Summary> {
    return this.session.during(options.signal, (signal) => this.waitFor(run, { ...options, signal }));
  }

  async run(source: Document | string, options: SubmitOptions & WaitOptions = {}): Promise<Summary> {
    const accepted = await this.submit(source, options);
    if (accepted.version === undefined) return this.wait(accepted, options);
    throw new SortieError("Invalid", `${accepted.name} is stored, but a definition is no run to wait for. Use submit.`);
  }

  /** The run's events from its start, each once, ending with `dev.sortie.run.finished`. */
  async *events(run: RunRef, { signal }: Cancellable = {}): AsyncGenerator<PublicEvent> {
    const { uid, ...query } = await this.identify(run);
    this.location.wantWork();
    const events = this.session.stream((remote, until) => remote.events({ ...query, from: "start" }, until), signal);
    const seen = new Set<string>();
    for await (const event of events) {
      if (event.data.uid !== uid || seen.has(event.id)) continue;
      seen.add(event.id);
      yield event;
      if (event.type === "dev.sortie.run.finished") return;
    }
  }

  async get(run: RunRef): Promise<Summary> {
    return this.withOutputs(await this.summary(run), this.query(run));
  }

  shard(run: RunRef, index: number): Promise<ExecutionSummary> {
    return this.execution(run, { index });
  }

  /** A node, a shard, or the run itself with the nodes that its summary omits. */
  async execution(run: RunRef, { node, index }: Place = {}): Promise<ExecutionSummary> {
    const query = { ...(await this.pinned(run)), node, index };
    return this.withOutputs(await this.session.ask((queries) => queries.execution(query)), query);
  }

  /** Live runs, newest first, and then settled ones. */
  async *list({ allNamespaces, limit = Infinity, ...filters }: ListOptions = {}): AsyncGenerator<BriefSummary> {
    const namespace = allNamespaces ? "_" : this.namespaceOr(filters.namespace);
    // Across a change of leader, a run that settles between two pages could be on both.
    const live = new Set<string>();
    let cursor: string | undefined;
    let left = limit;
    do {
      const page = await this.session.ask((queries) =>
        queries.list({ ...filters, namespace, limit: Math.min(left, PAGE_SIZE), cursor }),
      );
      for (const run of page.runs) {
        if (live.has(run.uid)) continue;
        if (!run.settled) live.add(run.uid);
        left--;
        yield run;
      }
      cursor = page.next;
    } while (cursor && left > 0);
  }

  async why(run: RunRef, { node, index }: Place = {}): Promise<Explanation> {
    // Unlike `get`, this query has the cluster's warnings about an open attempt.
    const look = async (query: ExecutionQuery): Promise<Subject> => ({
      ...(await this.session.ask((queries) => queries.execution(query))),
      ...query,
    });
    const subject = await look({ ...(await this.pinned(run)), node, index });
    return why(subject, await trailOf(subject, look));
  }

  async *logs(run: RunRef, { signal, ...selection }: LogsOptions = {}): AsyncGenerator<Uint8Array> {
    const query = { ...(await this.pinned(run)), ...selection };
    if (selection.follow) this.location.wantWork();
    yield* this.session.stream((remote, until) => remote.downloads.logs(query, until), signal);
  }

  /** The bytes of a file, by the reference that a task's outputs give for it. */
  async *file(reference: string, { signal }: Cancellable = {}): AsyncGenerator<Uint8Array> {
    if (!reference.startsWith(REFERENCE_PREFIX)) {
      throw new SortieError("Invalid", `"${reference}" is not a file reference. One starts with ${REFERENCE_PREFIX}`);
    }
    const namespace = checkName("namespace", reference.slice(REFERENCE_PREFIX.length).split("/")[0]!);
    yield* this.session.stream((remote, until) => remote.downloads.file({ namespace, reference }, until), signal);
  }

  /** Puts a file or a directory in the data store, and gives the reference by which a task can have it. */
  async upload(source: Uploadable, { namespace }: { namespace?: string } = {}): Promise<string> {
    const { upload } = await import("./upload.js");
    const chosen = this.namespaceOr(namespace);
    return upload(source, (query) => this.session.ask((queries) => queries.upload({ ...query, namespace: chosen })));
  }

  /** The run's log as JSON Lines. */
  async *export(run: RunRef, { signal }: Cancellable = {}): AsyncGenerator<Uint8Array> {
    const query = await this.pinned(run);
    yield* this.session.stream((remote, until) => remote.downloads.export(query, until), signal);
  }

  /** Resolves once the abort is on record. `wait` tells when the run's pods have stopped. */
  abort(run: RunRef, { reason, force, signal }: AbortOptions = {}): Promise<RunId> {
    return this.command(run, { type: "abort", reason, force }, signal);
  }

  /** What the gate at that path waits for, also before it is reached. */
  async gate(run: RunRef, node: string): ReturnType<Queries["gate"]> {
    const query = { ...(await this.pinned(run)), node };
    return this.session.ask((queries) => queries.gate(query));
  }

  /** Answers the gate at that path. One that has not been reached gets the answer when it is. */
  signal(run: RunRef, node: string, answer: Signal, { signal }: Cancellable = {}): Promise<RunId> {
    return this.command(run, { ...answer, type: "signal", node }, signal);
  }

  /** Nothing more starts. What is running goes on. */
  pause(run: RunRef, { signal }: Cancellable = {}): Promise<RunId> {
    return this.command(run, { type: "pause" }, signal);
  }

  resume(run: RunRef, { signal }: Cancellable = {}): Promise<RunId> {
    return this.command(run, { type: "resume" }, signal);
  }

  scale(run: RunRef, parallelism: number, { signal }: Cancellable = {}): Promise<RunId> {
    return this.command(run, { type: "scale", parallelism }, signal);
  }

  /** Ends a live run. A pipeline's workers go, and a schedule's runs in progress go on. `wait` tells when it has ended. */
  delete(run: RunRef, { signal }: Cancellable = {}): Promise<RunId> {
    return this.command(run, { type: "delete" }, signal);
  }

  /** Starts a schedule's runs for its times in the range. Its summary has the progress. */
  backfill(run: RunRef, { signal, ...range }: BackfillOptions): Promise<RunId> {
    this.location.wantWork();
    return this.command(run, { type: "backfill", ...range }, signal);
  }

  /** The runs that it has started go on. */
  cancelBackfill(run: RunRef, { signal }: Cancellable = {}): Promise<RunId> {
    return this.command(run, { type: "cancelBackfill" }, signal);
  }

  /** Removes what has this installation's labels and belongs to no live run. With no namespace, it looks in all. */
  async cleanup(options: CleanupOptions = {}): Promise<CleanupReport> {
    const namespace = this.namespace === undefined ? "_" : this.namespaceOr();
    return this.session.ask((queries) => queries.cleanup({ ...options, namespace }));
  }

  /** Starts a new run that keeps every success of this finished one. */
  async recover(run: RunRef, { set, signal }: RecoverOptions = {}): Promise<Accepted> {
    return this.submit(await this.recovery(run, set), { namespace: this.query(run).namespace, signal });
  }

  async previewRecovery(run: RunRef, { set }: RecoverOptions = {}): Promise<RecoveryPreview> {
    const document = await this.recovery(run, set);
    return this.session.ask((queries) => queries.previewRecovery({ ...this.query(run), document }));
  }

  /** Removes a finished run, with its log, its events and the data that nothing else uses. Its name is free again. */
  async remove(run: RunRef): Promise<RunId> {
    const id = await this.identify(run);
    if ((await this.session.ask((queries) => queries.remove(id))).removed) return id;
    throw new SortieError("NotApplicable", `${id.name} has not finished. Wait for it or abort it, and then remove it.`);
  }

  /** The latest version of each. */
  async definitions({ namespace }: { namespace?: string } = {}): Promise<DefinitionSummary[]> {
    return this.session.ask((queries) => queries.definitions({ namespace: this.namespaceOr(namespace) }));
  }

  /** `ref` is `NAME` or `NAME@VERSION`. */
  async definition(ref: string, { namespace }: { namespace?: string } = {}): Promise<StoredDefinition> {
    return this.session.ask((queries) => queries.definition({ namespace: this.namespaceOr(namespace), ref }));
  }

  /** Oldest first. With `run`, only what that run stored. */
  async cacheEntries({ namespace, run }: { namespace?: string; run?: string } = {}): Promise<CacheEntry[]> {
    return this.session.ask((queries) => queries.cacheEntries({ namespace: this.namespaceOr(namespace), run }));
  }

  /** Gives how many entries of the cache it removed. */
  async evict(which: Eviction): Promise<number> {
    const { namespace, keys, run, all } = which as { namespace?: string; keys?: string[]; run?: string; all?: true };
    if ((keys ?? run ?? all) === undefined) throw new SortieError("Invalid", "Say what to evict: keys, run or all.");
    const query = { namespace: this.namespaceOr(namespace), keys, run };
    return (await this.session.ask((queries) => queries.evict(query))).evicted;
  }

  pools(): Promise<PoolSummary[]> {
    return this.session.ask((queries) => queries.pools({ namespace: "_" }));
  }

  resizePool(name: string, size: number): Promise<PoolSummary> {
    return this.session.ask((queries) => queries.resizePool({ namespace: "_", name, size }));
  }

  /** Calls that are still waiting fail. Runs go on, unless the engine is temporary and has no other client. */
  close(): Promise<void> {
    return this.session.close().finally(() => this.location.release());
  }

  private namespaceOr(chosen?: string): string {
    return checkName("namespace", chosen ?? this.namespace ?? "default");
  }

  private query(run: RunRef): RunQuery {
    const { name, namespace } = typeof run === "string" ? { name: run, namespace: undefined } : run;
    return { namespace: this.namespaceOr(namespace), name: checkName("run", name) };
  }

  /** Queries go by name, so a uid is checked beforehand. */
  private async pinned(run: RunRef): Promise<RunQuery> {
    if (uidOf(run)) await this.summary(run);
    return this.query(run);
  }

  /** Pins a name to the run that has it now. */
  async identify(run: RunRef): Promise<RunId> {
    return { ...this.query(run), uid: uidOf(run) ?? (await this.summary(run)).uid };
  }

  private async summary(run: RunRef): Promise<Summary> {
    const summary = await this.session.ask((queries) => queries.get(this.query(run)));
    if ((uidOf(run) ?? summary.uid) === summary.uid) return summary;
    throw new SortieError("NotFound", `Run ${summary.name} is gone, and a later run has its name.`);
  }

  private async waitFor(run: RunRef, options: WaitOptions & { signal: AbortSignal }): Promise<Summary> {
    const { signal } = options;
    const id = await this.identify(run);
    const feed = await this.session.feed(id.namespace);
    const look = async (): Promise<Summary> => {
      const seen = await this.summary(id);
      if (!isFinished(seen.phase)) this.location.wantWork();
      return seen;
    };
    const summary = await untilFinished(id, feed, look, options);
    for (;;) {
      try {
        return await this.withOutputs(summary, this.query(id), signal);
      } catch (error) {
        if (signal.aborted || !hasCode(error, "Unavailable")) throw error;
        await delay(RETRY_PAUSE_MS);
      }
    }
  }

  private async withOutputs<Some extends ExecutionSummary>(
    summary: Some,
    query: ExecutionQuery,
    signal?: AbortSignal,
  ): Promise<Some> {
    if (!summary.storedOutputs) return summary;
    const stored = this.session.stream((remote, until) => remote.downloads.outputs(query, until), signal);
    return { ...summary, outputs: parseJson(await text(stored)) as JsonObject, storedOutputs: undefined };
  }

  private async command(run: RunRef, command: Command, signal?: AbortSignal): Promise<RunId> {
    const { namespace, name } = this.query(run);
    const message = { ...command, uid: uidOf(run) };
    const { uid } = await this.session.send(
      namespace,
      (remote, wanted) => remote.control(namespace, name, message, wanted),
      signal,
    );
    return { namespace, name, uid: uid! };
  }

  private async recovery(run: RunRef, set: JsonObject = {}): Promise<RunDocument> {
    const [{ recoveryOf }, old] = await Promise.all([import("./recovery.js"), this.summary(run)]);
    const document = await this.session.ask((queries) => queries.document(this.query(run)));
    const { ref } = document.spec as { ref?: string };
    const stored = ref === undefined ? undefined : await this.definition(ref, old);
    return recoveryOf(old, document, set, stored?.inputs);
  }
}

function uidOf(run: RunRef): string | undefined {
  return typeof run === "string" ? undefined : run.uid;
}
