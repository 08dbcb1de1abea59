import pLimit from "p-limit";
import { messageOf } from "../spec/text.js";
import { advance, loadRun, type Loaded } from "./host/load.js";
import { LedgerImage } from "./ledger.js";
import { sleep } from "./ports/clock.js";
import type { Entry } from "./ports/journal.js";
import { isRunLog, logOf, ReplayError } from "./run/records.js";
import { hasCheckpoints } from "./run/snapshot.js";
import type { Ports } from "./services.js";
import type { RosterEntry } from "./supervisor.js";

export const ROSTER = "roster";
const LOADS_AT_ONCE = 8;
const PAUSE_AFTER_FAULT_MS = 1000;
/** Reading on is quicker than loading a run again, but not worth a longer wait. */
const CATCH_UP_MS = 300;

/** What a standby knows when it takes over. It may be behind, and then the fence refuses the claim that rests on it. */
export interface Knowledge {
  roster: LedgerImage<RosterEntry>;
  /** By log. */
  runs: Map<string, Loaded>;
  /** Those that it is still reading. A long log is not begun again. */
  loading: Map<string, Promise<Loaded | undefined>>;
}

/** Keeps a standby warm: it replays the live runs as their commits appear, and acts on none. */
export class Understudy {
  private readonly known: Knowledge = { roster: new LedgerImage(ROSTER), runs: new Map(), loading: new Map() };
  private readonly stopping = new AbortController();
  private isStarted = false;
  /** Of the last entry that it has seen, once it follows. */
  private position: number | undefined;
  private onEntry: (() => void) | undefined;

  constructor(private readonly ports: Pick<Ports, "journal" | "clock" | "logger">) {}

  /** `revision` is any recent one. Further calls change nothing. */
  start(revision: number): void {
    if (!this.isStarted) void this.study(revision);
    this.isStarted = true;
  }

  /** Gives what it knows once it has read up to that revision, or has had its time. */
  async handOver(revision: number): Promise<Knowledge> {
    const caughtUp = new AbortController();
    this.onEntry = () => (this.position ?? Infinity) >= revision && caughtUp.abort();
    this.onEntry();
    await sleep(this.ports.clock, CATCH_UP_MS, caughtUp.signal);
    this.stop();
    // A reading that is still on its way must not change what the leader has.
    const { roster, runs, loading } = this.known;
    return { roster: roster.copy(), runs: new Map(runs), loading: new Map(loading) };
  }

  stop(): void {
    this.stopping.abort();
    this.onEntry = undefined;
  }

  private async study(from: number): Promise<void> {
    const { journal, clock, logger } = this.ports;
    const { signal } = this.stopping;
    while (!signal.aborted) {
      try {
        if (this.position === undefined) await this.loadLiveRuns();
        this.position ??= from;
        for await (const entry of journal.follow(this.position + 1, signal)) {
          if (signal.aborted) break;
          this.take(entry);
          this.position = entry.revision;
          this.onEntry?.();
        }
      } catch (error) {
        if (!signal.aborted) logger.debug({ error: messageOf(error) }, "the standby cannot follow the log yet");
      }
      await sleep(clock, PAUSE_AFTER_FAULT_MS, signal);
    }
  }

  private async loadLiveRuns(): Promise<void> {
    const { roster, runs, loading } = this.known;
    await roster.catchUp(this.ports.journal);
    await pLimit(LOADS_AT_ONCE).map([...roster.entries.values()], async (entry) => {
      const log = logOf(entry);
      if (this.stopping.signal.aborted || runs.has(log) || hasCheckpoints(entry)) return;
      // What cannot be loaded now is left for the take-over.
      loading.set(
        log,
        loadRun(this.ports, entry).catch(() => undefined),
      );
      this.keep(log, await loading.get(log));
      loading.delete(log);
    });
    if (!this.stopping.signal.aborted) this.ports.logger.info({ liveRuns: roster.entries.size }, "standing by");
  }

  private take(entry: Entry & { log: string }): void {
    const { roster, runs } = this.known;
    if (entry.log === ROSTER) roster.take(entry);
    const loaded = runs.get(entry.log);
    if (!isRunLog(entry.log) || entry.revision <= (loaded?.revision ?? 0)) return;
    try {
      this.keep(entry.log, advance(loaded, entry));
    } catch (error) {
      if (!(error instanceof ReplayError)) throw error;
      runs.delete(entry.log);
    }
  }

  /** One with checkpoints is quick to load anyway. */
  private keep(log: string, loaded: Loaded | undefined): void {
    if (loaded && !loaded.run.settled && !hasCheckpoints(loaded.run)) this.known.runs.set(log, loaded);
    else this.known.runs.delete(log);
  }
}
