/** Epoch milliseconds. A port, so that a test can own the time. */
export interface Clock {
  now(): number;

  /** Calls back once, no earlier than `time`, however far off that is. Gives a function that cancels. */
  at(time: number, callback: () => void): () => void;

  /** Calls back after the I/O that is already waiting has been served. */
  soon(callback: () => void): void;
}

/** Resolves early, and does not reject, when the signal is aborted. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const cancel = clock.at(clock.now() + ms, wake);
    signal?.addEventListener("abort", wake);
    function wake(): void {
      cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    }
  });
}

export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())));
}
