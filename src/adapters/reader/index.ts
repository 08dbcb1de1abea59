import { once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import pLimit from "p-limit";
import type { Reader } from "../../actors/ports/reader.js";
import { parseJson } from "../../spec/json.js";
import { DocumentError, readCommand, readDocument } from "../../spec/read.js";
import type { Answer, Question } from "./worker.js";

/** The most that is read on the main thread before others have their turn. As dense YAML, it takes a tenth of a second. */
const TURN_BYTES = 64 * 1024;

const oneAtATime = pLimit(1);
let worker: Worker | undefined;
let bytesThisTurn = 0;

/** Reads what is large on a thread of its own, which starts when it is first needed. */
export const reader: Reader = {
  readDocument: (bytes) => oneAtATime(() => read({ method: "readDocument", bytes }, readDocument)),
  readCommand: (bytes) => oneAtATime(() => read({ method: "readCommand", bytes }, readCommand)),
};

async function read<Result>(question: Question, here: (bytes: Uint8Array) => Result): Promise<Result> {
  const { bytes } = question;
  // A thread that fails is no fault of the message, which must not be refused for it.
  const answer = bytes.length > TURN_BYTES ? await ask(question).catch(() => (worker = undefined)) : undefined;
  if (answer && "json" in answer) return parseJson(answer.json) as Result;
  if (answer) throw new DocumentError(answer.refusal, answer.runName);
  if ((bytesThisTurn += bytes.length) > TURN_BYTES) bytesThisTurn = await nextTurn(bytes.length);
  return here(bytes);
}

async function ask(question: Question): Promise<Answer> {
  const thread = (worker ??= new Worker(new URL("worker.js", import.meta.url), { execArgv: [] }));
  thread.ref();
  thread.postMessage(question);
  const [answer] = await once(thread, "message");
  thread.unref();
  return answer as Answer;
}
