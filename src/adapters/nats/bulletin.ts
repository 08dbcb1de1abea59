import type { JsMsg } from "@nats-io/jetstream";
import type { Bulletin, Filed, SettledRun } from "../../actors/ports/bulletin.js";
import type { PublicEvent } from "../../spec/events.js";
import { parseJson, stringifyJson } from "../../spec/json.js";
import type { RunId } from "../../spec/summary.js";
import type { Connection } from "./connection.js";
import { InDoubt, publishWithId } from "./deduplicated.js";
import { isWrongSequence } from "./errors.js";
import { scan, storedMessage } from "./streams.js";
import { STREAMS, SUBJECTS } from "./subjects.js";

/** A stream reads only forwards, so going back through it takes windows, which grow while the reader wants more. */
const FIRST_WINDOW = 64;
/** Tells a namespace that shares the stream with others from one that has few runs. */
const WIDE_WINDOW = 1024;
/** In messages. A window over a namespace that has few runs may span far more positions. */
const FULLEST_WINDOW = 2048;
/** With a filter, NATS counts a reader's messages subject by subject, which takes long when it has a million. */
const EVERY_SUBJECT = undefined;

export class NatsBulletin implements Bulletin {
  constructor(
    private readonly connection: Connection,
    private readonly onError: (error: Error) => void,
  ) {}

  async announce(event: PublicEvent, signal: AbortSignal): Promise<void> {
    const { connection } = this;
    const subject = SUBJECTS.events(event.data.namespace, event.data.name);
    const data = Buffer.from(stringifyJson(event));
    // Events may come twice, so one that is in doubt goes again without its id.
    const withoutId = (error: unknown): Promise<unknown> =>
      error instanceof InDoubt ? connection.jetStream.publish(subject, data) : Promise.reject(error);
    const publish = (): Promise<unknown> => publishWithId(connection, subject, data, event.id).catch(withoutId);
    await connection.persist(signal, publish, this.onError);
  }

  async file(run: SettledRun, signal: AbortSignal): Promise<void> {
    const { connection } = this;
    const { namespace, name, createdAt } = run.summary;
    const subject = SUBJECTS.summary(namespace, name);
    const data = Buffer.from(stringifyJson(run));
    const publish = (lastSubjectSequence: number): Promise<unknown> =>
      connection.jetStream.publish(subject, data, { expect: { lastSubjectSequence } });
    const replaceEarlier = async (error: unknown): Promise<void> => {
      if (!isWrongSequence(error)) throw error;
      const held = await storedMessage(connection, STREAMS.summaries, { last_by_subj: subject });
      const isLater = held && settledRunOf(held.string()).summary.createdAt > createdAt;
      // Filing the same again would move it, and a list could then meet it twice.
      if (!isLater && !(held && data.equals(held.data))) await publish(held?.seq ?? 0);
    };
    await connection.persist(signal, () => publish(0).catch(replaceEarlier), this.onError);
  }

  async find(namespace: string, name: string): Promise<SettledRun | undefined> {
    const message = await storedMessage(this.connection, STREAMS.summaries, {
      last_by_subj: SUBJECTS.summary(namespace, name),
    });
    return message && settledRunOf(message.string());
  }

  async *browse(namespace: string | undefined, position?: number): ReturnType<Bulletin["browse"]> {
    const { state } = await this.connection.manager.streams.info(STREAMS.summaries);
    const subject = namespace === undefined ? EVERY_SUBJECT : SUBJECTS.summary(namespace, "*");
    const prefix = subject?.slice(0, -"*".length) ?? "";
    let before = position ?? state.last_seq + 1;
    for (let size = FIRST_WINDOW; before > Math.max(state.first_seq, 1);) {
      const from = Math.max(before - size, 1);
      const window = [];
      // The first window is so small that sorting it out here is quicker: NATS 2.15 takes five times as long with a filter.
      const filter = size === FIRST_WINDOW ? EVERY_SUBJECT : subject;
      for await (const message of scan(this.connection, STREAMS.summaries, filter, from)) {
        if (message.seq >= before) break;
        if (message.subject.startsWith(prefix) && window.push(message) > FULLEST_WINDOW) break;
      }
      if (window.length > FULLEST_WINDOW) {
        size = FULLEST_WINDOW;
        continue;
      }
      for (const message of window.reverse()) yield filedIn(message);
      before = from;
      // A namespace with few runs here may have few in all, and NATS finds those at once only from the stream's start.
      if (size <= WIDE_WINDOW && window.length < FIRST_WINDOW / 2) size = size < WIDE_WINDOW ? WIDE_WINDOW : Infinity;
      else if (window.length <= FULLEST_WINDOW / 8) size *= 2;
    }
  }

  async *oldest(position: number): AsyncIterable<Filed> {
    for await (const message of scan(this.connection, STREAMS.summaries, EVERY_SUBJECT, position || 1))
      yield filedIn(message);
  }

  async unfile({ namespace, name, uid }: RunId): Promise<void> {
    const { connection } = this;
    const held = await storedMessage(connection, STREAMS.summaries, {
      last_by_subj: SUBJECTS.summary(namespace, name),
    });
    if (held && settledRunOf(held.string()).summary.uid === uid)
      await connection.manager.streams.deleteMessage(STREAMS.summaries, held.seq, false);
  }

  async *oldestEvents(position: number): ReturnType<Bulletin["oldestEvents"]> {
    for await (const { seq, info, subject } of scan(this.connection, STREAMS.events, EVERY_SUBJECT, position || 1)) {
      const [, , namespace, name] = subject.split(".") as [string, string, string, string];
      yield { position: seq, at: info.timestampNanos / 1e6, namespace, name };
    }
  }

  async eventsEnd(): Promise<number> {
    return (await this.connection.manager.streams.info(STREAMS.events)).state.last_seq + 1;
  }

  async dropEvents(namespace: string, name: string, before: number): Promise<void> {
    await this.connection.manager.streams.purge(STREAMS.events, {
      filter: SUBJECTS.events(namespace, name),
      seq: before,
    });
  }
}

function filedIn(message: JsMsg): Filed {
  return { position: message.seq, filedAt: message.info.timestampNanos / 1e6, run: settledRunOf(message.string()) };
}

function settledRunOf(text: string): SettledRun {
  return parseJson(text) as unknown as SettledRun;
}
