import type { Context } from "hono";
import { streamSSE } from "hono/streaming";
import type { Client } from "../../client/client.js";
import type { PublicEvent } from "../../spec/events.js";
import { stringifyJson } from "../../spec/json.js";
import type { RunQuery } from "../../spec/queries.js";
import { isFinished } from "../../spec/summary.js";

/** Proxies close a connection that is quiet for a minute or so. */
const HEARTBEAT_MS = 15_000;

/** It waits for the first chunk, so that a refusal gets its status. A later failure cuts the connection. */
export async function streamed(c: Context, type: string, chunks: AsyncIterable<Uint8Array>): Promise<Response> {
  const iterator = chunks[Symbol.asyncIterator]();
  let first: IteratorResult<Uint8Array> | undefined = await iterator.next();
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const next =
        first ??
        (await iterator
          .next()
          .catch((error: unknown) => (c.req.raw.signal.aborted ? undefined : Promise.reject(error))));
      first = undefined;
      if (!next || next.done) controller.close();
      else controller.enqueue(next.value);
    },
    cancel: () => void iterator.return?.().catch(() => {}),
  });
  return c.body(body, 200, { "Content-Type": type });
}

export async function eventStream(c: Context, client: Client, query: RunQuery): Promise<Response> {
  const { signal } = c.req.raw;
  const { uid, phase } = await client.session.ask((queries) => queries.get(query));
  const events = after(c.req.header("last-event-id"), uid, client.events({ ...query, uid }, { signal }));
  const first = isFinished(phase) ? await events.next() : undefined;
  // Any other answer would make a browser's EventSource connect again, for ever.
  if (first?.done) return c.body(null, 204);
  return streamSSE(c, async (stream) => {
    const send = (event: PublicEvent): Promise<void> =>
      stream.writeSSE({ id: positionOf(event.id, uid) && event.id, event: event.type, data: stringifyJson(event) });
    const heartbeat = setInterval(() => void stream.write(":\n\n"), HEARTBEAT_MS);
    try {
      if (first) await send(first.value);
      for await (const event of events) await send(event);
    } catch {
      // The caller has gone, or NATS has. In either case the stream ends, and can be resumed.
    } finally {
      clearInterval(heartbeat);
    }
  });
}

/** Events that come from a record have ids in the order of the log. The few others follow whichever came before. */
async function* after(
  lastId: string | undefined,
  uid: string,
  events: AsyncIterable<PublicEvent>,
): AsyncGenerator<PublicEvent> {
  const last = positionOf(lastId ?? "", uid);
  let isPast = !last;
  for await (const event of events) {
    const position = positionOf(event.id, uid);
    const order = position && last ? position[0] - last[0] || position[1] - last[1] : -1;
    if (isPast || order > 0) yield event;
    isPast ||= order >= 0;
  }
}

function positionOf(id: string, uid: string): [record: number, event: number] | undefined {
  const [, owner, record, event] = /^(.+)\.(\d+)\.(\d+)$/.exec(id) ?? [];
  return owner === uid ? [Number(record), Number(event)] : undefined;
}
