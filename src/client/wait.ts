import { hasResult, isStanding, type RunId, type Summary } from "../spec/summary.js";
import { hasCode } from "./errors.js";
import type { Feed } from "./feed.js";

export interface WaitOptions {
  /** Ends the waiting, not the run. */
  signal?: AbortSignal;
  /** Gets the summary of the unfinished run, about twice a second. */
  onProgress?: (summary: Summary) => void;
  /** Called whenever the engine does not answer. The waiting goes on. */
  onUnavailable?: () => void;
}

const PROGRESS_POLL_MS = 500;
/** A large graph has thousands of events a second, and each summary costs the engine time. */
const EVENT_POLL_MS = 50;
/** No event says that a pipeline or a schedule has its result. */
const STANDING_POLL_MS = 200;
/** The finish comes as an event, so this only notices a run that has gone. */
const QUIET_POLL_MS = 10_000;

export function untilFinished(
  run: RunId,
  feed: Feed,
  look: () => Promise<Summary>,
  { signal, onProgress, onUnavailable }: WaitOptions & { signal: AbortSignal },
): Promise<Summary> {
  signal.throwIfAborted();
  const cleanUp: (() => void)[] = [];
  let timer: NodeJS.Timeout | undefined;
  let over = false;
  let hurried = false;

  return new Promise<Summary>((resolve, reject) => {
    const poll = async (): Promise<void> => {
      timer = undefined;
      hurried = false;
      let pauseMs = onProgress ? PROGRESS_POLL_MS : QUIET_POLL_MS;
      try {
        const summary = await look();
        if (hasResult(summary)) return resolve(summary);
        if (isStanding(summary)) pauseMs = STANDING_POLL_MS;
        if (!over) onProgress?.(summary);
      } catch (error) {
        if (!hasCode(error, "Unavailable")) throw error;
        if (!over) onUnavailable?.();
        pauseMs = PROGRESS_POLL_MS;
      }
      if (!over) pollAfter(pauseMs);
    };
    const pollAfter = (ms: number): void => {
      clearTimeout(timer);
      timer = setTimeout(() => void poll().catch(reject), ms);
    };
    const giveUp = (): void => reject(signal.reason);

    signal.addEventListener("abort", giveUp);
    cleanUp.push(
      () => signal.removeEventListener("abort", giveUp),
      feed.listen(run.name, (event) => {
        if (event.data.uid !== run.uid) return;
        if (event.type === "dev.sortie.run.finished") resolve(event.data);
        else if (onProgress && timer && !hurried) {
          hurried = true;
          pollAfter(EVENT_POLL_MS);
        }
      }),
    );
    // The run may have finished before the feed opened.
    poll().catch(reject);
  }).finally(() => {
    over = true;
    clearTimeout(timer);
    for (const step of cleanUp) step();
  });
}
