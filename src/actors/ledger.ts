import { parseJson, stringifyJson } from "../spec/json.js";
import type { Clock } from "./ports/clock.js";
import type { Journal } from "./ports/journal.js";
import { FORMAT_VERSION } from "./run/records.js";

/** With short keys and values, this many always fit in an entry. */
const CHANGES_PER_COMMIT = 500;
/** The log is restated once it is this much longer than twice what it holds. */
const SLACK = 2000;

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

/** A small durable map with a log of its own. Changes are committed in order, many to a commit. */
export class Ledger<Value> {
  /** With the changes that are not yet committed. */
  readonly entries = new Map<string, Value>();
  private queue: Change<Value>[] = [];
  private waiters: (() => void)[] = [];
  private writing = false;
  private revision = 0;
  private logged = 0;

  private constructor(
    private readonly log: string,
    private readonly ports: LedgerPorts,
  ) {}

  /** Reads the log, and claims it so that an earlier leader can no longer write to it. */
  static async open<Value>(log: string, ports: LedgerPorts): Promise<Ledger<Value>> {
    for (;;) {
      const ledger = new Ledger<Value>(log, ports);
      for await (const { revision, body } of ports.journal.read(log)) {
        const { v, after, changes } = parseJson(body) as unknown as LedgerCommit<Value>;
        if (v !== FORMAT_VERSION)
          throw new Error(`the log "${log}" has format version ${v}, which this release cannot read`);
        // An earlier leader's trim may land during the reading. What follows the gap has a whole restatement.
        if (after > ledger.revision) ledger.entries.clear();
        changes.forEach((change) => ledger.apply(change));
        ledger.revision = revision;
        ledger.logged += changes.length + 1;
      }
      if (await ledger.append([])) return ledger;
    }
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
    this.apply(change);
    this.queue.push(change);
    if (!this.writing) this.ports.clock.soon(() => void this.write().catch(() => this.ports.onFenced()));
    this.writing = true;
    return this.committed();
  }

  private apply([key, value]: Change<Value>): void {
    if (value === undefined) this.entries.delete(key);
    else this.entries.set(key, value);
  }

  private async write(): Promise<void> {
    while (this.queue.length > 0 || this.waiters.length > 0) {
      const { queue, waiters } = this;
      this.queue = [];
      this.waiters = [];
      const restatement = this.logged > 2 * this.entries.size + SLACK ? [...this.entries] : undefined;
      await this.appendAll(queue);
      waiters.forEach((resolve) => resolve());
      if (restatement) await this.restate(restatement);
    }
    this.writing = false;
  }

  /** Writes what it holds again, after which the older entries say nothing more. Its log stays as short as it is. */
  private async restate(entries: Change<Value>[]): Promise<void> {
    const from = this.revision;
    this.logged = 0;
    await this.appendAll(entries);
    // The next trim makes up for one that fails.
    this.ports.journal.trim(this.log, from).catch(() => undefined);
  }

  private async appendAll(changes: Change<Value>[]): Promise<void> {
    for (let from = 0; from < changes.length; from += CHANGES_PER_COMMIT) {
      if (!(await this.append(changes.slice(from, from + CHANGES_PER_COMMIT)))) throw new Error("fenced");
    }
  }

  private async append(changes: Change<Value>[]): Promise<boolean> {
    const body = stringifyJson({ v: FORMAT_VERSION, after: this.revision, changes } satisfies LedgerCommit<Value>);
    const result = await this.ports.journal.append(this.log, body, this.revision, this.ports.signal);
    if (result.kind === "conflict") return false;
    this.revision = result.revision;
    this.logged += changes.length + 1;
    return true;
  }
}
