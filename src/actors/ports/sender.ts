/** Writes to the inbox, as any client does. */
export interface Sender {
  /** `address` and `id` come back in the `InboxMessage`. It keeps trying, and rejects only when the signal is aborted. */
  send(address: string[], body: Uint8Array, id: string, signal: AbortSignal): Promise<void>;
}
