import type { PublicEvent } from "../../spec/events.js";
import type { RunId, Summary } from "../../spec/summary.js";

/** What is known of a settled run without reading its log. */
export interface SettledRun {
  summary: Summary;
  /** Of its document. */
  digest: string;
  /** The sequence of the last inbox message that its log answers. */
  lastMessage: number;
}

export interface Filed {
  position: number;
  filedAt: number;
  run: SettledRun;
}

/** What the engine tells the world. `announce` and `file` keep trying, and reject only when the signal is aborted. */
export interface Bulletin {
  announce(event: PublicEvent, signal: AbortSignal): Promise<void>;

  /** It never takes the place of a later run of the name. */
  file(run: SettledRun, signal: AbortSignal): Promise<void>;

  find(namespace: string, name: string): Promise<SettledRun | undefined>;

  /** The last to be filed first, from just before `position`. */
  browse(namespace: string | undefined, position?: number): AsyncIterable<Filed>;

  /** The first to be filed first, from `position` on. */
  oldest(position: number): AsyncIterable<Filed>;

  /** Only where the name still has that uid. */
  unfile(run: RunId): Promise<void>;

  /** When each event was published, and under which name, from `position` on. */
  oldestEvents(position: number): AsyncIterable<{ position: number; at: number; namespace: string; name: string }>;

  /** The position of the next event. */
  eventsEnd(): Promise<number>;

  dropEvents(namespace: string, name: string, before: number): Promise<void>;
}
