import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { Receipt, Remote } from "../actors/ports/remote.js";
import type { Queries } from "../spec/queries.js";
import { rethrow, SortieError } from "./errors.js";
import { Feed, type AnswerEvent } from "./feed.js";

/** Long enough for an engine that is just taking the lead. */
const LEADER_WAIT_MS = 3000;

/** The remote for as long as a client lives, with the SDK's errors, and with answers matched to their messages. */
export class Session {
  private readonly feeds = new Map<string, Promise<Feed>>();
  private leaderSeen = false;

  constructor(
    private readonly remote: Remote,
    private readonly life: AbortController,
  ) {
    setMaxListeners(0, life.signal);
  }

  until(signal?: AbortSignal): AbortSignal {
    return signal ? AbortSignal.any([signal, this.life.signal]) : this.life.signal;
  }

  ask<Answer>(query: (queries: Queries) => Promise<Answer>): Promise<Answer> {
    return query(this.remote.queries).catch(rethrow);
  }

  /** The subscription ends when the caller stops reading. */
  async *stream<Item>(
    open: (remote: Remote, signal: AbortSignal) => AsyncIterable<Item> | Promise<AsyncIterable<Item>>,
    signal?: AbortSignal,
  ): AsyncGenerator<Item> {
    const reading = new AbortController();
    const wanted = this.until(signal);
    try {
      yield* await open(this.remote, AbortSignal.any([wanted, reading.signal]));
    } catch (error) {
      if (!wanted.aborted) rethrow(error);
    } finally {
      reading.abort();
    }
    wanted.throwIfAborted();
  }

  feed(namespace: string): Promise<Feed> {
    let feed = this.feeds.get(namespace);
    if (!feed) {
      feed = Feed.open(this.remote, namespace, this.life).catch((error) => {
        this.feeds.delete(namespace);
        return rethrow(error);
      });
      this.feeds.set(namespace, feed);
    }
    return feed;
  }

  /** Puts a message in the inbox and gives its answer, however long the engine is away. A rejection is thrown. */
  async send(
    namespace: string,
    publish: (remote: Remote) => Promise<Receipt>,
    signal?: AbortSignal,
  ): Promise<AnswerEvent["data"]> {
    const wanted = this.until(signal);
    await this.requireLeader(namespace);
    const feed = await this.feed(namespace);
    wanted.throwIfAborted();
    const { data } = await feed.answerTo(await publish(this.remote).catch(rethrow), wanted);
    if ("error" in data) throw new SortieError(data.error.code, data.error.message);
    return data;
  }

  close(): Promise<void> {
    this.life.abort(new SortieError("Unavailable", "The client was closed."));
    return this.remote.close();
  }

  /** An engine that has answered once is expected back. One that never has may not exist. */
  private async requireLeader(namespace: string): Promise<void> {
    const deadline = performance.now() + LEADER_WAIT_MS;
    while (!(this.leaderSeen ||= await this.remote.ping(namespace).catch(rethrow))) {
      if (performance.now() > deadline) {
        throw new SortieError(
          "Unavailable",
          `NATS is up, but no engine answers on it. Start one with \`sortie serve\`, or see that your account may use the namespace ${namespace}.`,
        );
      }
      await delay(100);
    }
  }
}
