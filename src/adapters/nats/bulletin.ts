import type { Bulletin, SettledRun } from "../../actors/ports/bulletin.js";
import type { PublicEvent } from "../../spec/events.js";
import { parseJson, stringifyJson } from "../../spec/json.js";
import type { Connection } from "./connection.js";
import { scan, storedMessage } from "./streams.js";
import { STREAMS, SUBJECTS } from "./subjects.js";

/** A stream reads only forwards, so going back through it takes windows, which grow while the reader wants more. */
const FIRST_WINDOW = 64;
const LARGEST_WINDOW = 2048;

export class NatsBulletin implements Bulletin {
  constructor(
    private readonly connection: Connection,
    private readonly onError: (error: Error) => void,
  ) {}

  announce(event: PublicEvent, signal: AbortSignal): Promise<void> {
    return this.publish(SUBJECTS.events(event.data.namespace, event.data.name), event, event.id, signal);
  }

  file(run: SettledRun, signal: AbortSignal): Promise<void> {
    return this.publish(SUBJECTS.summary(run.summary.namespace, run.summary.name), run, undefined, signal);
  }

  async find(namespace: string, name: string): Promise<SettledRun | undefined> {
    const message = await storedMessage(this.connection, STREAMS.summaries, {
      last_by_subj: SUBJECTS.summary(namespace, name),
    });
    return message && settledRunOf(message.string());
  }

  async *browse(namespace: string | undefined, position?: number): ReturnType<Bulletin["browse"]> {
    const { state } = await this.connection.manager.streams.info(STREAMS.summaries);
    const subject = SUBJECTS.summary(namespace ?? "*", "*");
    let before = position ?? state.last_seq + 1;
    for (let size = FIRST_WINDOW; before > Math.max(state.first_seq, 1); size = Math.min(size * 2, LARGEST_WINDOW)) {
      const from = Math.max(before - size, 1);
      const window = [];
      for await (const message of scan(this.connection, STREAMS.summaries, subject, from)) {
        if (message.seq >= before) break;
        window.push(message);
      }
      for (const message of window.reverse()) {
        yield {
          position: message.seq,
          filedAt: message.info.timestampNanos / 1e6,
          run: settledRunOf(message.string()),
        };
      }
      before = from;
    }
  }

  private async publish(
    subject: string,
    value: unknown,
    msgID: string | undefined,
    signal: AbortSignal,
  ): Promise<void> {
    const { connection } = this;
    const data = Buffer.from(stringifyJson(value));
    await connection.persist(signal, () => connection.jetStream.publish(subject, data, { msgID }), this.onError);
  }
}

function settledRunOf(text: string): SettledRun {
  return parseJson(text) as unknown as SettledRun;
}
