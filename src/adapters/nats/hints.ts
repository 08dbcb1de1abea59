import type { HintBatch, HintChannel } from "../../actors/ports/hints.js";
import { parseJson } from "../../spec/json.js";
import type { Connection } from "./connection.js";
import { SUBJECTS } from "./subjects.js";

/** On core NATS: storing hints would cost two thirds of the engine's speed, and a lost one is made up for anyway. */
export class NatsHints implements HintChannel {
  constructor(
    private readonly connection: Connection,
    private readonly onError: (error: Error) => void,
  ) {}

  publish(batch: string): void {
    const { nats } = this.connection;
    if (!nats.isClosed()) nats.publish(SUBJECTS.hints, Buffer.from(batch));
  }

  flush(): Promise<void> {
    return this.connection.nats.flush().catch(() => undefined);
  }

  subscribe(onBatch: (batch: HintBatch) => void, signal: AbortSignal): void {
    const subscription = this.connection.nats.subscribe(SUBJECTS.hints, {
      callback: (error, message) => {
        try {
          if (error) throw error;
          onBatch(parseJson(message.string()) as unknown as HintBatch);
        } catch (thrown) {
          this.onError(thrown as Error);
        }
      },
    });
    signal.addEventListener("abort", () => subscription.unsubscribe());
  }

  onInterruption(listener: () => void, signal: AbortSignal): void {
    this.connection.whenReconnected(listener, signal);
  }
}
