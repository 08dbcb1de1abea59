import { Worker } from "node:worker_threads";
import { SortieError } from "../../client/errors.js";
import { parseJson } from "../../spec/json.js";
import type { Call, Methods, Reply } from "./worker.js";

/** Past it the thread ends, and the process goes on. From 2048 on, V8 would let garbage grow to thrice what is live. */
const HEAP_MIB = 2000;

/** Calls the methods of worker.ts, in order. */
export class Thread {
  private readonly worker = new Worker(new URL("worker.js", import.meta.url), {
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MIB },
  });
  private readonly waiting = new Map<number, (reply: Reply) => void>();
  private calls = 0;
  /** Why it has ended. */
  ended: string | undefined;

  constructor() {
    this.worker
      .on("message", (reply: Reply) => this.waiting.get(reply.call)?.(reply))
      .on("error", (error: Error) => (this.ended = `The replay ended: ${error.message}`))
      .on("exit", () => {
        const message = (this.ended ??= "The replay was closed.");
        for (const [call, hear] of this.waiting) hear({ call, error: { code: "Unavailable", message } });
      });
  }

  async call<Name extends keyof Methods>(
    method: Name,
    ...args: Parameters<Methods[Name]>
  ): Promise<Awaited<ReturnType<Methods[Name]>>> {
    if (this.ended) throw new SortieError("Unavailable", this.ended);
    const call = this.calls++;
    const reply = await new Promise<Reply>((hear) => {
      this.waiting.set(call, hear);
      this.worker.postMessage({ call, method, args } satisfies Call);
    });
    this.waiting.delete(call);
    if ("error" in reply) throw new SortieError(reply.error.code, reply.error.message);
    return parseJson(reply.json) as Awaited<ReturnType<Methods[Name]>>;
  }

  async close(): Promise<void> {
    this.ended ??= "The replay was closed.";
    await this.worker.terminate();
  }
}
