import { EventEmitter, once } from "node:events";
import type { Receipt, Remote } from "../actors/ports/remote.js";
import type { PublicEvent } from "../spec/events.js";
import { SortieError } from "./errors.js";

export type AnswerEvent = Extract<PublicEvent, { data: { sequence: number } }>;

/** An answer can overtake its receipt, though only just. */
const RECENT_ANSWERS = 1024;

/** One subscription to a namespace's events, which all of a client's submits and waits share. */
export class Feed {
  private readonly listeners = new EventEmitter().setMaxListeners(0);
  private readonly recent = new Map<number, AnswerEvent>();

  static async open(remote: Remote, namespace: string, life: AbortController): Promise<Feed> {
    const feed = new Feed();
    feed
      .pump(await remote.events({ namespace, from: "now" }, life.signal))
      .catch((error: Error) => life.abort(new SortieError("Unavailable", error.message)));
    return feed;
  }

  async answerTo({ sequence }: Receipt, signal: AbortSignal): Promise<AnswerEvent> {
    const early = this.recent.get(sequence);
    if (early) return early;
    try {
      return (await once(this.listeners, `answer ${sequence}`, { signal }))[0] as AnswerEvent;
    } catch {
      throw signal.reason;
    }
  }

  /** Gives the way to stop listening. The events may be those of any run that has had this name. */
  listen(name: string, listener: (event: PublicEvent) => void): () => void {
    this.listeners.on(`run ${name}`, listener);
    return () => void this.listeners.off(`run ${name}`, listener);
  }

  private async pump(events: AsyncIterable<PublicEvent>): Promise<void> {
    for await (const event of events) {
      if ("sequence" in event.data) {
        this.recent.set(event.data.sequence, event as AnswerEvent);
        if (this.recent.size > RECENT_ANSWERS) this.recent.delete(this.recent.keys().next().value!);
        this.listeners.emit(`answer ${event.data.sequence}`, event);
      } else {
        this.listeners.emit(`run ${event.data.name}`, event);
      }
    }
  }
}
