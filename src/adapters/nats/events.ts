import { setTimeout as sleep } from "node:timers/promises";
import { QueryError } from "../../spec/queries.js";
import type { Connection } from "./connection.js";
import { pull, readerConfig } from "./streams.js";
import { STREAMS, SUBJECTS } from "./subjects.js";

export interface EventsQuery {
  namespace: string;
  /** Absent for every run. */
  name?: string;
  from: number;
}

export interface StoredEvent {
  sequence: number;
  text: string;
}

/** The events stream, read directly, or by the engine for a client that may not use JetStream. */
export interface EventSource {
  /** The sequence of the next event. */
  end(): Promise<number>;
  /** It ends with the signal, or throws. */
  read(query: EventsQuery, signal: AbortSignal): AsyncIterable<StoredEvent>;
}

export function eventStream(connection: Connection): EventSource {
  return {
    end: async () => (await connection.manager.streams.info(STREAMS.events)).state.last_seq + 1,
    async *read({ namespace, name = "*", from }, signal) {
      const config = readerConfig(SUBJECTS.events(namespace, name), from);
      for await (const message of pull(connection, STREAMS.events, config, signal))
        yield { sequence: message.seq, text: message.string() };
    },
  };
}

/** The engine's half of the relay: a line for each event, with its sequence first. */
export async function* eventLines(
  connection: Connection,
  query: EventsQuery,
  signal: AbortSignal,
): AsyncGenerator<Uint8Array> {
  if (!Number.isSafeInteger(query.from) || query.from < 1) throw new QueryError("Invalid", "from is a sequence");
  for await (const { sequence, text } of eventStream(connection).read(query, signal))
    yield Buffer.from(`${sequence} ${text}\n`);
}

export async function* eventsInLines(lines: AsyncIterable<Uint8Array>): AsyncGenerator<StoredEvent> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of lines) {
    const whole = (rest + decoder.decode(chunk, { stream: true })).split("\n");
    rest = whole.pop()!;
    for (const line of whole) yield { sequence: Number.parseInt(line), text: line.slice(line.indexOf(" ") + 1) };
  }
}

/** Goes on from where it was after any fault that `rethrow` lets pass. */
export async function* follow(
  connection: Connection,
  source: EventSource,
  { from, ...selection }: EventsQuery,
  signal: AbortSignal,
  rethrow: (error: unknown) => void,
): AsyncGenerator<string> {
  const isWanted = (): boolean => !signal.aborted && !connection.nats.isClosed();
  while (isWanted()) {
    try {
      await connection.whenUp(signal);
      for await (const { sequence, text } of source.read({ ...selection, from }, signal)) {
        from = sequence + 1;
        yield text;
      }
    } catch (error) {
      rethrow(error);
      if (isWanted()) await sleep(100);
    }
  }
}
