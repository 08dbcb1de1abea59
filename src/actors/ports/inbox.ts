export interface InboxMessage {
  /** The subject's parts after `sortie`, such as `["control", "default", "report"]`. Anyone may have written them. */
  address: string[];
  body: Uint8Array;
  sequence: number;
  /** When the stream stored it. With the sequence, it is the same at every delivery. */
  storedAt: string;
  id?: string;
  acknowledge(): void;
}

export interface Inbox {
  /**
   * Delivers what is not acknowledged, in order, with a bound on how much at once, until the signal is aborted.
   * After a fault it starts again from the oldest, so a message may come twice but never overtakes another.
   */
  consume(onMessage: (message: InboxMessage) => void, signal: AbortSignal): void;
}
