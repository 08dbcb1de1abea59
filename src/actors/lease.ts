import { sleep, type Clock } from "./ports/clock.js";
import type { Journal } from "./ports/journal.js";

const LOG = "lease";
const RENEW_MS = 750;
const POLL_MS = 200;
/** A holder stops acting this long after it sent its last renewal, by its own clock. */
const HOLD_MS = 2500;
/** A standby takes over when it has seen no renewal for this long, by its own. No two clocks are compared. */
const TAKE_OVER_MS = 3000;
/** A term that a rival ends sooner than this was one of a series, perhaps. */
const SHORT_TERM_MS = 30_000;
const LONGEST_RESTRAINT_MS = 24_000;
/**
 * A minute. To trim, an older nats-server needs the subjects of all its blocks, which it forgets after two idle minutes.
 * Reading them again would hold up every commit, for seconds in a large store.
 */
const RENEWALS_BETWEEN_TRIMS = 80;
const VACANT = "";

interface Ports {
  journal: Journal;
  clock: Clock;
}

/**
 * How long a deposed replica leaves its successor in peace. Taking over is hard work, so on starved machines each would
 * miss its renewals and be deposed in turn, for ever. Doubling the time lets one of them get through it.
 */
export function restraintAfter(termMs: number, earlierMs: number): number {
  return termMs >= SHORT_TERM_MS ? 0 : Math.min(Math.max(2 * earlierMs, TAKE_OVER_MS), LONGEST_RESTRAINT_MS);
}

export interface Candidacy {
  holder: string;
  /** The caller knows by other means that no other replica lives. */
  alone: boolean;
  /** Until then it takes only a lease that was given up. */
  restrainedUntil: number;
}

/** The right to lead, as a log that its holder keeps appending to. */
export class Lease {
  /** Resolves when it is released, or another replica has taken it. */
  readonly ended: Promise<void>;
  private readonly releasing = new AbortController();
  private readonly abandoning = new AbortController();
  private readonly renewed: (() => void)[] = [];

  private constructor(
    private readonly ports: Ports,
    private readonly holder: string,
    /** Of its latest renewal. */
    public revision: number,
    private heldUntil: number,
  ) {
    this.ended = this.keep().catch(() => undefined);
  }

  /** Waits for its turn, and tells `onWait` of each renewal that it finds meanwhile. */
  static async acquire(
    ports: Ports,
    { holder, alone, restrainedUntil }: Candidacy,
    signal: AbortSignal,
    onWait: (revision: number) => void,
  ): Promise<Lease> {
    const { journal, clock } = ports;
    let seen = { revision: -1, at: 0 };
    for (;;) {
      signal.throwIfAborted();
      const { revision, body } = (await journal.last(LOG)) ?? { revision: 0, body: VACANT };
      const now = clock.now();
      if (revision !== seen.revision) seen = { revision, at: now };
      const hasRunOut = now >= Math.max(seen.at + TAKE_OVER_MS, restrainedUntil);
      if (alone || body === VACANT || body === holder || hasRunOut) {
        const result = await journal.append(LOG, holder, revision, signal);
        if (result.kind === "appended") return new Lease(ports, holder, result.revision, now + HOLD_MS);
      }
      onWait(revision);
      await sleep(clock, POLL_MS, signal);
    }
  }

  get isHeld(): boolean {
    return this.ports.clock.now() < this.heldUntil;
  }

  /** A lapse is only a pause: a renewal that succeeds late proves that nobody took over. It waits for ever if one did. */
  async held(): Promise<void> {
    while (!this.isHeld) await new Promise<void>((resolve) => this.renewed.push(resolve));
  }

  /** For work that frees space. In a full store the lease cannot be renewed, but neither can it be taken. */
  async confirm(): Promise<void> {
    if (!this.isHeld && (await this.ports.journal.last(LOG))?.body !== this.holder)
      throw new Error("another replica leads now");
  }

  /** Lets a standby take over at once, unless NATS is too slow to be told. */
  async release(): Promise<void> {
    this.heldUntil = 0;
    this.releasing.abort();
    const { clock } = this.ports;
    const cancel = clock.at(clock.now() + RENEW_MS, () => this.abandoning.abort());
    await this.ended;
    cancel();
  }

  private async keep(): Promise<void> {
    const { journal, clock } = this.ports;
    for (let renewals = 0; ; renewals++) {
      await sleep(clock, RENEW_MS, this.releasing.signal);
      const sentAt = clock.now();
      const body = this.releasing.signal.aborted ? VACANT : this.holder;
      const result = await journal.append(LOG, body, this.revision, this.abandoning.signal);
      if (result.kind === "conflict" || body === VACANT) break;
      this.revision = result.revision;
      if (this.releasing.signal.aborted) continue;
      this.heldUntil = sentAt + HOLD_MS;
      for (const resolve of this.renewed.splice(0)) resolve();
      // The next trim makes up for one that fails.
      if (renewals % RENEWALS_BETWEEN_TRIMS === 0) journal.trim(LOG, this.revision).catch(() => undefined);
    }
    this.heldUntil = 0;
  }
}
