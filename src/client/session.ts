import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { Receipt, Remote } from "../actors/ports/remote.js";
import type { Queries } from "../spec/queries.js";
import { rethrow, SortieError } from "./errors.js";
import { Feed, type AnswerEvent } from "./feed.js";

/** Long enough for an engine that is just taking the lead. */
const LEADER_WAIT_MS = 3000;
const ENDED = new Error("The call has ended.");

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

  /** Gives `work` a signal that ends with the client, with the caller's signal, or with the work. */
  async during<Result>(
    signal: AbortSignal | undefined,
    work: (wanted: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const { wanted, end } = this.begin(signal);
    return work(wanted).finally(end);
  }

  ask<Answer>(query: (queries: Queries) => Promise<Answer>): Promise<Answer> {
    return query(this.remote.queries).catch(rethrow);
  }

  /** The subscription ends when the caller stops reading. */
  async *stream<Item>(
    open: (remote: Remote, signal: AbortSignal) => AsyncIterable<Item> | Promise<AsyncIterable<Item>>,
    signal?: AbortSignal,
  ): AsyncGenerator<Item> {
    const { wanted, end } = this.begin(signal);
    try {
      yield* await open(this.remote, wanted);
      wanted.throwIfAborted();
    } catch (error) {
      wanted.throwIfAborted();
      rethrow(error);
    } finally {
      end();
    }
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
    publish: (remote: Remote, wanted: AbortSignal) => Promise<Receipt>,
    signal?: AbortSignal,
  ): Promise<AnswerEvent["data"]> {
    await this.requireLeader(namespace);
    const feed = await this.feed(namespace);
    const { data } = await this.during(signal, async (wanted) => {
      wanted.throwIfAborted();
      const receipt = await publish(this.remote, wanted).catch((error: unknown) => {
        wanted.throwIfAborted();
        return rethrow(error);
      });
      return feed.answerTo(receipt, wanted);
    });
    if ("error" in data) throw new SortieError(data.error.code, data.error.message);
    return data;
  }

  close(): Promise<void> {
    this.life.abort(new SortieError("Unavailable", "The client was closed."));
    return this.remote.close();
  }

  private begin(signal: AbortSignal | undefined): { wanted: AbortSignal; end: () => void } {
    const call = new AbortController();
    const wanted = AbortSignal.any([...(signal ? [signal] : []), this.life.signal, call.signal]);
    return { wanted, end: () => call.abort(ENDED) };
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
