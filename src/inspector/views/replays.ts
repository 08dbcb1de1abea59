import { LRUCache } from "lru-cache";
import type { Client } from "../../client/client.js";
import { hasCode } from "../../client/errors.js";
import type { RunId } from "../../spec/summary.js";
import { MOST_OTHER_BYTES } from "./room.js";
import { Thread } from "./thread.js";
import type { Progress } from "./worker.js";

const MOST_RUNS = 50;
const IDLE_MS = 10 * 60_000;

export interface Replayed extends Progress {
  thread: Thread;
  /** While more of the log is being read. */
  reading?: Promise<void>;
  /** It has the whole log of a run that adds nothing more. */
  complete?: boolean;
}

/** The histories of the runs that people are looking at. The thread lasts only while there are some. */
export class Replays {
  private thread: Thread | undefined;
  private readonly runs = new LRUCache<string, Replayed>({
    max: MOST_RUNS,
    ttl: IDLE_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    disposeAfter: ({ thread }, uid) =>
      void (this.runs.size === 0 ? thread.close() : thread.call("drop", uid)).catch(() => {}),
  });

  constructor(private readonly client: Client) {}

  of({ uid }: RunId): Replayed {
    const known = this.runs.get(uid);
    // The run that ended the thread would end the next one too.
    if (known && (!known.thread.ended || known.stop)) return known;
    this.runs.delete(uid);
    if (!this.thread || this.thread.ended) this.thread = new Thread();
    const replayed = { thread: this.thread, records: 0, revision: 0, bytes: 0 };
    this.runs.set(uid, replayed);
    return replayed;
  }

  /** Reads what the log has gained. With `isFinal`, it will gain no more. */
  catchUp(run: RunId, isFinal: boolean): Promise<void> {
    const replayed = this.of(run);
    if (replayed.complete || replayed.stop) return Promise.resolve();
    return (replayed.reading ??= this.read(run, replayed)
      .then(() => void (replayed.complete = isFinal))
      .finally(() => (replayed.reading = undefined)));
  }

  async close(): Promise<void> {
    this.runs.clear();
    await this.thread?.close();
  }

  /** The next chunk is on its way while the thread replays this one. */
  private async read({ namespace, name, uid }: RunId, replayed: Replayed): Promise<void> {
    const query = { namespace, name, after: replayed.revision };
    let feeding: Promise<void> | undefined;
    try {
      for await (const chunk of this.client.session.stream((remote, until) => remote.downloads.commits(query, until))) {
        await feeding;
        if (replayed.stop || this.runs.peek(uid) !== replayed) return;
        feeding = this.feed(uid, replayed, chunk, feeding === undefined);
      }
    } finally {
      await feeding;
    }
  }

  private async feed(uid: string, replayed: Replayed, chunk: Uint8Array, isFirst: boolean): Promise<void> {
    const progress = await replayed.thread.call("feed", uid, chunk, isFirst).catch((error: Error) => {
      const isUnreadable = hasCode(error, "Internal");
      return { ...(!isUnreadable && { records: 0 }), stop: `The log cannot be replayed here. ${error.message}` };
    });
    Object.assign(replayed, progress);
    this.makeRoom(uid);
  }

  private makeRoom(kept: string): void {
    let bytes = 0;
    for (const [uid, each] of [...this.runs.entries()]) {
      if (uid !== kept && !each.reading && (bytes += each.bytes) > MOST_OTHER_BYTES) this.runs.delete(uid);
    }
  }
}
