import { QueryError } from "../../spec/queries.js";
import { LONG_POLL_MS } from "./protocol.js";

const CHUNK_BYTES = 512 * 1024;
/** With something to send, it waits only this long for more. */
const LINGER_MS = 2;

export const TRANSFER_GONE = new QueryError(
  "Unavailable",
  "the engine restarted, or the transfer stood still for too long",
);

/** One answer on its way to a client, a chunk for each request. */
export class Transfer {
  private readonly cancellation = new AbortController();
  private readonly source: AsyncIterator<Uint8Array>;
  private pending: Promise<IteratorResult<Uint8Array>> | undefined;
  private rest: Uint8Array | undefined;

  constructor(open: (signal: AbortSignal) => AsyncIterable<Uint8Array>) {
    this.source = open(this.cancellation.signal)[Symbol.asyncIterator]();
  }

  async next(): Promise<{ chunk: Uint8Array; done: boolean }> {
    const parts: Uint8Array[] = [];
    let room = CHUNK_BYTES;
    const lastChance = Date.now() + LONG_POLL_MS;
    while (room > 0) {
      const result = this.rest
        ? { value: this.rest }
        : await this.take(room < CHUNK_BYTES ? LINGER_MS : lastChance - Date.now(), room < CHUNK_BYTES);
      // A source ends quietly when it is cancelled, which must not pass for the end of the answer.
      this.cancellation.signal.throwIfAborted();
      if (!result || result.done) return { chunk: Buffer.concat(parts), done: result !== undefined };
      this.rest = result.value.length > room ? result.value.subarray(room) : undefined;
      parts.push(result.value.subarray(0, room));
      room -= parts.at(-1)!.length;
    }
    return { chunk: Buffer.concat(parts), done: false };
  }

  cancel(): void {
    this.cancellation.abort(TRANSFER_GONE);
    this.pending?.catch(() => undefined);
    this.source.return?.().catch(() => undefined);
  }

  /** Nothing where time runs out. With `deferError`, a failure waits for the next call, so what came before it is sent. */
  private async take(ms: number, deferError: boolean): Promise<IteratorResult<Uint8Array> | undefined> {
    let timer: NodeJS.Timeout | undefined;
    const pending = (this.pending ??= this.source.next());
    const timeUp = new Promise<undefined>((resolve) => (timer = setTimeout(resolve, ms, undefined)));
    const result = await Promise.race([deferError ? pending.catch(() => undefined) : pending, timeUp]).finally(() =>
      clearTimeout(timer),
    );
    if (result) this.pending = undefined;
    return result;
  }
}
