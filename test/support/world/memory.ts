import type { Backlog, Backlogs } from "../../../src/actors/ports/backlog.js";
import type { Bulletin, SettledRun } from "../../../src/actors/ports/bulletin.js";
import type { Catalog } from "../../../src/actors/ports/catalog.js";
import type { Clock } from "../../../src/actors/ports/clock.js";
import type { HintBatch, HintChannel } from "../../../src/actors/ports/hints.js";
import type { Inbox, InboxMessage } from "../../../src/actors/ports/inbox.js";
import { ENTRY_BYTES, type Entry, type Journal } from "../../../src/actors/ports/journal.js";
import type { DataStore, Place, Store } from "../../../src/actors/ports/store.js";
import type { PublicEvent } from "../../../src/spec/events.js";
import { REFERENCE_PREFIX, type CollectPlan, type StagePlan } from "../../../src/spec/files.js";
import { parseJson, stringifyJson } from "../../../src/spec/json.js";
import type { Pod } from "../../../src/spec/kubernetes.js";
import type { RunId } from "../../../src/spec/summary.js";

const MESSAGE_BYTES = 1024 * 1024;
const MOST_UNACKNOWLEDGED = 512;

/** As it is after a trip through NATS. */
function overTheWire<T>(value: T): T {
  const text = stringifyJson(value);
  if (Buffer.byteLength(text) > MESSAGE_BYTES) throw new Error("MAX_PAYLOAD_EXCEEDED");
  return parseJson(text) as T;
}

export class MemoryJournal implements Journal {
  /** A test may damage them. */
  readonly logs = new Map<string, Entry[]>();
  /** The latest revision of any log. */
  head = 0;
  onAppend?: (log: string, entry: Entry) => void;
  private readonly followers = new Set<(entry: Entry & { log: string }) => void>();

  /** Like a stream, it skips what is trimmed while it reads. */
  async *read(log: string, from = 1) {
    for (const entry of this.logs.get(log)?.slice() ?? []) {
      if (entry.revision >= Math.max(from, this.logs.get(log)?.[0]?.revision ?? Infinity)) yield entry;
    }
  }

  async *follow(from: number, signal: AbortSignal) {
    let wake = () => {};
    const queue = [...this.logs]
      .flatMap(([log, entries]) => entries.filter(({ revision }) => revision >= from).map((each) => ({ log, ...each })))
      .sort((a, b) => a.revision - b.revision);
    const hear = (entry: (typeof queue)[0]) => {
      if (entry.revision >= from) queue.push(entry);
      wake();
    };
    this.followers.add(hear);
    signal.addEventListener("abort", () => wake());
    try {
      while (!signal.aborted) {
        if (queue.length > 0) yield queue.shift()!;
        else await new Promise<void>((resolve) => (wake = resolve));
      }
    } finally {
      this.followers.delete(hear);
    }
  }

  async last(log: string) {
    return this.logs.get(log)?.at(-1);
  }

  async append(log: string, body: string, expectedRevision: number, signal: AbortSignal) {
    signal.throwIfAborted();
    if (Buffer.byteLength(body) > ENTRY_BYTES) throw new Error("MAX_PAYLOAD_EXCEEDED");
    const entries = this.logs.get(log) ?? [];
    if ((entries.at(-1)?.revision ?? 0) !== expectedRevision) return { kind: "conflict" } as const;
    const entry = { revision: ++this.head, body };
    entries.push(entry);
    this.logs.set(log, entries);
    this.onAppend?.(log, entry);
    for (const hear of this.followers) hear({ log, ...entry });
    return { kind: "appended", revision: entry.revision } as const;
  }

  async trim(log: string, revision: number) {
    const kept = this.logs.get(log)?.filter((entry) => entry.revision >= revision);
    if (kept) this.logs.set(log, kept);
  }
}

export class MemoryInbox implements Inbox {
  /** What is not acknowledged, by sequence. */
  readonly held = new Map<number, InboxMessage>();
  lastSequence = 0;
  /** Only the latest gets messages. The one before it starts again once that has gone. */
  private consumers: ((message: InboxMessage) => void)[] = [];
  private readonly delivered = new Set<number>();

  constructor(private readonly clock: Clock) {}

  publish(subject: string, body: Uint8Array, id?: string): number {
    if (body.length > MESSAGE_BYTES) throw new Error("MAX_PAYLOAD_EXCEEDED");
    const sequence = ++this.lastSequence;
    const acknowledge = () => {
      this.held.delete(sequence);
      this.delivered.delete(sequence);
      this.deliverSoon();
    };
    const address = subject.split(".").slice(1);
    this.held.set(sequence, { address, body, sequence, storedAt: String(this.clock.now()), id, acknowledge });
    this.deliverSoon();
    return sequence;
  }

  consume(onMessage: (message: InboxMessage) => void, signal: AbortSignal) {
    if (signal.aborted) return;
    this.consumers.push(onMessage);
    signal.addEventListener("abort", () => {
      if (this.consumers.at(-1) === onMessage) this.redeliver();
      this.consumers = this.consumers.filter((each) => each !== onMessage);
    });
    this.redeliver();
  }

  /** As after a fault: everything that is not acknowledged comes again. */
  redeliver() {
    this.delivered.clear();
    this.deliverSoon();
  }

  private deliverSoon() {
    this.clock.soon(() => {
      for (const [sequence, message] of this.held) {
        if (this.consumers.length === 0 || this.delivered.size >= MOST_UNACKNOWLEDGED) return;
        if (this.delivered.has(sequence)) continue;
        this.delivered.add(sequence);
        this.consumers.at(-1)!(message);
      }
    });
  }
}

export class MemoryBulletin implements Bulletin {
  /** As a reader of the stream gets them: the first of each id. */
  readonly events: PublicEvent[] = [];
  /** Repeats included. */
  onAnnounce?: (event: PublicEvent) => void;
  /** Those that retention has left, by position. */
  readonly stream = new Map<number, { position: number; at: number; namespace: string; name: string }>();
  private readonly ids = new Set<string>();
  private readonly filed = new Map<string, { position: number; filedAt: number; run: SettledRun }>();
  private position = 0;

  constructor(private readonly clock: Clock) {}

  async announce(sent: PublicEvent, signal: AbortSignal) {
    signal.throwIfAborted();
    const event = overTheWire(sent);
    if (!this.ids.has(event.id)) {
      const { namespace, name } = event.data;
      const position = this.events.push(event);
      this.stream.set(position, { position, at: this.clock.now(), namespace, name });
    }
    this.ids.add(event.id);
    this.onAnnounce?.(event);
  }

  async file(run: SettledRun, signal: AbortSignal) {
    signal.throwIfAborted();
    const key = `${run.summary.namespace}/${run.summary.name}`;
    if ((this.filed.get(key)?.run.summary.createdAt ?? "") > run.summary.createdAt) return;
    this.filed.delete(key);
    this.filed.set(key, { position: ++this.position, filedAt: this.clock.now(), run: overTheWire(run) });
  }

  async find(namespace: string, name: string) {
    return this.filed.get(`${namespace}/${name}`)?.run;
  }

  async *browse(namespace: string | undefined, position = Infinity) {
    for (const each of [...this.filed.values()].reverse()) {
      const { summary } = each.run;
      if (each.position < position && (namespace ?? summary.namespace) === summary.namespace) yield each;
    }
  }

  async *oldest(position: number) {
    yield* [...this.filed.values()].filter((each) => each.position >= position);
  }

  async unfile({ namespace, name, uid }: RunId) {
    if ((await this.find(namespace, name))?.summary.uid === uid) this.filed.delete(`${namespace}/${name}`);
  }

  async *oldestEvents(position: number) {
    for (const each of this.stream.values()) if (each.position >= position) yield each;
  }

  async eventsEnd() {
    return this.events.length + 1;
  }

  async dropEvents(namespace: string, name: string, before: number) {
    for (const [position, each] of this.stream)
      if (position < before && each.namespace === namespace && each.name === name) this.stream.delete(position);
  }
}

export class MemoryHints implements HintChannel {
  private readonly listeners = new Set<(batch: HintBatch) => void>();

  publish(batch: string) {
    for (const listener of this.listeners) listener(parseJson(batch) as unknown as HintBatch);
  }

  async flush() {}

  subscribe(onBatch: (batch: HintBatch) => void, signal: AbortSignal) {
    this.listeners.add(onBatch);
    signal.addEventListener("abort", () => this.listeners.delete(onBatch));
  }
}

export class MemoryStore implements Store {
  readonly values = new Map<string, Buffer>();

  async write(key: string, content: Uint8Array | AsyncIterable<Uint8Array>) {
    const chunks = [];
    for await (const chunk of content instanceof Uint8Array ? [content] : content) chunks.push(chunk);
    this.values.set(key, Buffer.concat(chunks));
    return this.values.get(key)!.length;
  }

  async read(key: string) {
    const value = this.values.get(key);
    const chunks = async function* () {
      yield value!;
    };
    return value && chunks();
  }

  async remove(keys: string[]) {
    for (const held of this.values.keys())
      if (keys.some((key) => held === key || held.startsWith(`${key}/`))) this.values.delete(held);
  }
}

/** A pod's `$SORTIE_OUTPUT` is its fate's message, at any size, and each file that it leaves holds its own path. */
export class MemoryDataStore extends MemoryStore implements DataStore {
  /** By the pod's name. */
  readonly staged = new Map<string, StagePlan>();

  async makeDirectory(key: string) {
    await this.write(key, new Uint8Array());
  }

  async has(key: string) {
    return (await this.read(key)) !== undefined;
  }

  view() {
    return { files: "/sortie/files", isLocal: false };
  }

  async stage(pod: Pod, _: Place, plan: StagePlan) {
    this.staged.set(pod.metadata.name!, plan);
    return pod;
  }

  async discard() {}

  async collect(place: Place, plan: CollectPlan, source: Parameters<DataStore["collect"]>[2]) {
    const pod = await source.readPod();
    if (!pod) return { lost: "the pod went before it had handed its outputs over" };
    const message = pod.status?.containerStatuses?.map((each) => each.state?.terminated?.message).find(Boolean);
    const references: Record<string, string> = {};
    for (const [name, path] of Object.entries(plan.out)) {
      await this.write(`${place.attempt}/out/${name}`, Buffer.from(path));
      references[name] = `${REFERENCE_PREFIX}${place.attempt}/out/${name}`;
    }
    return { documents: message ? { [plan.documents[0]!]: { content: Buffer.from(message) } } : {}, references };
  }
}

export class MemoryCatalog implements Catalog {
  readonly texts = new Map<string, string>();

  async get(key: string) {
    return this.texts.get(key);
  }

  async put(key: string, text: string) {
    this.texts.delete(key);
    this.texts.set(key, text);
  }

  async delete(key: string) {
    this.texts.delete(key);
  }

  async *list(prefix: string) {
    for (const [key, text] of new Map(this.texts)) if (key.slice(0, key.lastIndexOf(".")) === prefix) yield text;
  }

  async *entries(prefix: string) {
    const pattern = new RegExp(`^${`${prefix}.*`.replaceAll(".", "\\.").replaceAll("*", "[^.]+")}$`);
    for (const [key, text] of new Map(this.texts)) if (pattern.test(key)) yield { key, text };
  }
}

export class MemoryBacklogs implements Backlogs {
  /** By `STREAM/CONSUMER`. A test changes them. */
  readonly consumers = new Map<string, Backlog>();

  async read(stream: string, consumer: string) {
    const backlog = this.consumers.get(`${stream}/${consumer}`);
    return backlog && { ...backlog };
  }
}
