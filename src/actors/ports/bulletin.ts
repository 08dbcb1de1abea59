import type { PublicEvent } from "../../spec/events.js";
import type { Summary } from "../../spec/summary.js";

/** What is known of a settled run without reading its log. */
export interface SettledRun {
  summary: Summary;
  /** Of its document. */
  digest: string;
  /** The sequence of the last inbox message that its log answers. */
  lastMessage: number;
}

/** What the engine tells the world. Writes keep trying, and reject only when the signal is aborted. */
export interface Bulletin {
  announce(event: PublicEvent, signal: AbortSignal): Promise<void>;

  file(run: SettledRun, signal: AbortSignal): Promise<void>;

  find(namespace: string, name: string): Promise<SettledRun | undefined>;

  /** The last to be filed first, from just before `position`. */
  browse(
    namespace: string | undefined,
    position?: number,
  ): AsyncIterable<{ position: number; filedAt: number; run: SettledRun }>;
}
