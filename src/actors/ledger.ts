import { parseJson, stringifyJson } from "../spec/json.js";
import type { Clock } from "./ports/clock.js";
import type { Entry, Journal } from "./ports/journal.js";
import { FORMAT_VERSION } from "./run/records.js";

/** With short keys and values, this many always fit in an entry. */
const CHANGES_PER_COMMIT = 500;
/** The log is restated once it is this much longer than twice what it holds. */
const SLACK = 2000;
/** Or once this many entries of any log lie between its ends, since NATS looks through them all to read it. */
const WIDEST_SPAN = 20_000;

/** A key with its value, or alone for a deletion. */
type Change<Value> = [key: string, value?: Value];

interface LedgerCommit<Value> {
  v: number;
  /** The revision of the entry before it. */
  after: number;
  changes: Change<Value>[];
}

export interface LedgerPorts {
  journal: Journal;
  clock: Clock;
  signal: AbortSignal;
  /** Another writer has the log, so this leader's term is over. */
  onFenced(): void;
}

/** What a ledger's log adds up to, as far as it has been read. */
export class LedgerImage<Value> {
  entries = new Map<string, Value>();
  revision = 0;
  /** Where its span counts from: its first entry, or the end of its latest restatement. */
  begin: number | undefined;
  /** How many changes and commits the log has. */
  logged = 0;

  constructor(readonly log: string) {}

  async catchUp(journal: Journal): Promise<void> {
    for await (const entry of journal.read(this.log, this.revision + 1)) this.take(entry);
  }

  take({ revision, body }: Entry): void {
    if (revision <= this.revision) return;
    const { v, after, changes } = parseJson(body) as unknown as LedgerCommit<Value>;
    if (v !== FORMAT_VERSION)
      throw new Error(`the log "${this.log}" has format version ${v}, which this release cannot read`);
    // An earlier leader's trim may land during the reading. What follows the gap has a whole restatement.
    if (after > this.revision) this.entries.clear();
    changes.forEach((change) => this.apply(change));
    this.advance(revision, changes.length);
  }

  advance(revision: number, changes: number): void {
    this.begin ??= revision;
    this.revision = revision;
    this.logged += changes + 1;
  }

  get isOvergrown(): boolean {
    return this.logged > 2 * this.entries.size + SLACK || this.revision - this.begin! > WIDEST_SPAN;
  }

  apply([key, value]: Change<Value>): void {
    if (value === undefined) this.entries.delete(key);
    else this.entries.set(key, value);
  }

  copy(): LedgerImage<Value> {
    return Object.assign(new LedgerImage<Value>(this.log), this, { entries: new Map(this.entries) });
  }
}

/** A small durable map with a log of its own. Changes are committed in order, many to a commit. */
export class Ledger<Value> {
  /** With the changes that are not yet committed. */
  readonly entries: Map<string, Value>;
  private queue: Change<Value>[] = [];
  private waiters: (() => void)[] = [];
  private writing = false;

  private constructor(
    private readonly image: LedgerImage<Value>,
    private readonly ports: LedgerPorts,
  ) {
    this.entries = image.entries;
  }

  /** Reads the log, or the rest of it, and claims it so that an earlier leader can no longer write to it. */
  static async open<Value>(
    log: string,
    ports: LedgerPorts,
    image = new LedgerImage<Value>(log),
  ): Promise<Ledger<Value>> {
    const ledger = new Ledger(image, ports);
    do await image.catchUp(ports.journal);
    while (!(await ledger.append([])));
    if (image.isOvergrown) ledger.startWriting();
    return ledger;
  }

  /** Each of these three resolves once all changes so far are committed, and never if the term ends first. */
  set(key: string, value: Value): Promise<void> {
    return this.change([key, value]);
  }

  delete(key: string): Promise<void> {
    return this.entries.has(key) ? this.change([key]) : this.committed();
  }

  committed(): Promise<void> {
    return this.writing ? new Promise((resolve) => this.waiters.push(resolve)) : Promise.resolve();
  }

  private change(change: Change<Value>): Promise<void> {
    this.image.apply(change);
    this.queue.push(change);
    this.startWriting();
    return this.committed();
  }

  private startWriting(): void {
    if (!this.writing) this.ports.clock.soon(() => void this.write().catch(() => this.ports.onFenced()));
    this.writing = true;
  }

  private async write(): Promise<void> {
    while (this.queue.length > 0 || this.waiters.length > 0 || this.image.isOvergrown) {
      const { queue, waiters } = this;
      this.queue = [];
      this.waiters = [];
      const restatement = this.image.isOvergrown ? [...this.entries] : undefined;
      await this.appendAll(queue);
      waiters.forEach((resolve) => resolve());
      if (restatement) await this.restate(restatement);
    }
    this.writing = false;
  }

  /** Writes what it holds again, after which the older entries say nothing more. Its log stays as short as it is. */
  private async restate(entries: Change<Value>[]): Promise<void> {
    const from = this.image.revision;
    this.image.logged = 0;
    await this.appendAll(entries);
    // Not `from`, or a restatement that is slow in a busy store would call for the next.
    this.image.begin = this.image.revision;
    // The next trim makes up for one that fails.
    this.ports.journal.trim(this.image.log, from).catch(() => undefined);
  }

  private async appendAll(changes: Change<Value>[]): Promise<void> {
    for (let from = 0; from < changes.length; from += CHANGES_PER_COMMIT) {
      if (!(await this.append(changes.slice(from, from + CHANGES_PER_COMMIT)))) throw new Error("fenced");
    }
  }

  private async append(changes: Change<Value>[]): Promise<boolean> {
    const body = stringifyJson({
      v: FORMAT_VERSION,
      after: this.image.revision,
      changes,
    } satisfies LedgerCommit<Value>);
    const result = await this.ports.journal.append(this.image.log, body, this.image.revision, this.ports.signal);
    if (result.kind === "conflict") return false;
    this.image.advance(result.revision, changes.length);
    return true;
  }
}
