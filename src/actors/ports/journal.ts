export interface Entry {
  /** Rises with each entry of any log, so not by one along a log. */
  revision: number;
  body: string;
}

export type AppendResult = { kind: "appended"; revision: number } | { kind: "conflict" };

/** The most that an entry may take as UTF-8. */
export const ENTRY_BYTES = 1000 * 1024;

/** Durable logs, each with one writer at a time. A log's name is DNS labels joined by dots. */
export interface Journal {
  /** Yields the entries oldest first, from that revision on, then ends. */
  read(log: string, from?: number): AsyncIterable<Entry>;

  /** Yields the entries of every log from that revision on, as they come. It ends with the signal, or throws. */
  follow(from: number, signal: AbortSignal): AsyncIterable<Entry & { log: string }>;

  last(log: string): Promise<Entry | undefined>;

  /**
   * Stores the entry if the log is still at `expectedRevision` (0 when new). It keeps trying until it knows which,
   * through an outage or a full store, and rejects only when the signal is aborted. One append at a time for a log.
   */
  append(log: string, body: string, expectedRevision: number, signal: AbortSignal): Promise<AppendResult>;

  /** Drops the entries before that revision. */
  trim(log: string, revision: number): Promise<void>;
}
