import { parentPort } from "node:worker_threads";
import { stringifyJson } from "../../spec/json.js";
import { readCommand, readDocument, type DocumentError } from "../../spec/read.js";
import { messageOf } from "../../spec/text.js";

export interface Question {
  method: "readDocument" | "readCommand";
  bytes: Uint8Array;
}

/** As text, since a structured clone would not keep a whole float. */
export type Answer = { json: string } | { refusal: string; runName?: string };

function answer({ method, bytes }: Question): Answer {
  try {
    return { json: stringifyJson({ readCommand, readDocument }[method](bytes)) };
  } catch (error) {
    return { refusal: messageOf(error), runName: (error as DocumentError).runName };
  }
}

parentPort!.on("message", (question: Question) => parentPort!.postMessage(answer(question)));
