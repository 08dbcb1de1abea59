import type { Collected } from "../../spec/files.js";
import { isJsonObject, parseJson, type Json } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import { formatBytes } from "../../spec/quantity.js";
import type { Failed, Success } from "../../spec/verdict.js";
import { retryable } from "../verdicts.js";
import { OUTPUT_DOCUMENT, STORE_CURE } from "./data.js";
import type { PodView } from "./view.js";

type Outcome = Required<Success> | Failed;

const MESSAGE_BYTES = 4 * 1024;
const POD_MESSAGE_BYTES = 12 * 1024;

const utf8 = new TextDecoder("utf-8", { fatal: true });

/**
 * The kubelet reads the last 4 KiB of the file, and of that keeps the first bytes up to the container's equal share
 * of 12 KiB. It leaves no mark, and what is left may well be JSON, so a message that fills its room is refused.
 */
export function outputsFromMessage(pod: PodView): Outcome {
  const message = Buffer.from(pod.containers.find(({ role }) => role === "main")?.exit?.message ?? "");
  const room = Math.min(MESSAGE_BYTES, Math.floor(POD_MESSAGE_BYTES / pod.containerCount));
  if (message.length < room) return parseOutputs(message);
  const cause = `The outputs must be under ${room} bytes, where Kubernetes cuts this pod's termination message.`;
  return retryable("OutputTooLarge", "user", `${cause} ${STORE_CURE}`);
}

export function outputsFromFiles({ documents, references }: Collected, out: Record<string, string>): Outcome {
  const document = documents[OUTPUT_DOCUMENT] ?? { content: new Uint8Array() };
  if ("tooLarge" in document) {
    const cause = `$SORTIE_OUTPUT has ${document.tooLarge} bytes, and the limit is ${formatBytes(LIMITS.outputBytes)}B.`;
    return retryable("OutputTooLarge", "user", `${cause} Write the data to a file, and name it in files.out.`);
  }
  const outcome = parseOutputs(document.content);
  if (outcome.phase !== "succeeded") return outcome;
  for (const [name, path] of Object.entries(out)) {
    if (!Object.hasOwn(references, name)) {
      return retryable("OutputMissing", "user", `The task did not write "${path}", which files.out.${name} names.`);
    }
    if (Object.hasOwn(outcome.outputs, name)) {
      return invalid(`has "${name}", which is also a name in files.out. Rename one of the two.`);
    }
  }
  return { phase: "succeeded", outputs: { ...outcome.outputs, ...references } };
}

function parseOutputs(bytes: Uint8Array): Outcome {
  let outputs: Json;
  try {
    const content = utf8.decode(bytes);
    outputs = content.trim() === "" ? {} : parseJson(content, LIMITS.documentDepth);
  } catch (error) {
    return invalid(`must hold one JSON object: ${(error as Error).message}`);
  }
  if (!isJsonObject(outputs)) return invalid(`must hold a JSON object, such as {"result": 1}, and not a bare value.`);
  return { phase: "succeeded", outputs };
}

function invalid(problem: string): Failed {
  return retryable("OutputInvalid", "user", `$SORTIE_OUTPUT ${problem}`);
}
