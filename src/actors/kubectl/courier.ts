import pLimit from "p-limit";
import { stringifyJson } from "../../spec/json.js";
import type { Reply } from "../intake/request.js";
import type { Lease } from "../lease.js";
import { sleep } from "../ports/clock.js";
import type { InboxMessage } from "../ports/inbox.js";
import type { Sender } from "../ports/sender.js";
import type { Services } from "../services.js";

/** Leaves most of the inbox's window to its other clients. */
const MESSAGES_AT_ONCE = 64;
/** Only a message that someone removed from the stream has no answer. */
const PATIENCE_MS = 5 * 60_000;

/** Sends messages through the inbox, and hears their answers from this leader's own intake. */
export class Courier {
  private readonly waiting = new Map<string, (reply: Reply | undefined) => void>();
  private readonly limit = pLimit(MESSAGES_AT_ONCE);
  private readonly term: string;
  private sent = 0;

  constructor(
    private readonly services: Services,
    private readonly sender: Sender,
    private readonly lease: Pick<Lease, "held">,
  ) {
    this.term = `${services.leader}.${services.clock.now()}`;
  }

  /** Resolves once it has been applied: with nothing where the run's own log has the answer. */
  deliver(address: string[], value: object): Promise<Reply | undefined> {
    const { clock, signal } = this.services;
    return this.limit(async () => {
      signal.throwIfAborted();
      await this.lease.held();
      const id = `kubectl.${this.term}.${++this.sent}`;
      const key = keyOf({ address, id });
      const answered = new AbortController();
      const giveUp = (): void => answered.abort();
      let answer: { reply?: Reply } | undefined;
      this.waiting.set(key, (reply) => {
        answer = { reply };
        answered.abort();
      });
      signal.addEventListener("abort", giveUp);
      try {
        await this.sender.send(address, Buffer.from(stringifyJson(value)), id, signal);
        await sleep(clock, PATIENCE_MS, answered.signal);
        if (!answer) throw new Error("the inbox gave no answer");
        return answer.reply;
      } finally {
        signal.removeEventListener("abort", giveUp);
        this.waiting.delete(key);
      }
    });
  }

  hear(message: InboxMessage, reply: Reply | undefined): void {
    if (this.waiting.size > 0) this.waiting.get(keyOf(message))?.(reply);
  }
}

/** With the address, since a client of another namespace may choose any id. */
function keyOf({ address, id }: Pick<InboxMessage, "address" | "id">): string {
  return `${address.join(".")} ${id}`;
}
