import { StringDecoder } from "node:string_decoder";
import { ClusterError, type Change } from "../../actors/ports/cluster.js";
import { parseJson } from "../../spec/json.js";
import type { Resource } from "../../spec/kubernetes.js";

/** Reads a watch's lines. Those that arrive together make one batch. */
export async function* readChanges(chunks: AsyncIterable<Buffer>): AsyncIterable<Change[]> {
  const decoder = new StringDecoder();
  let unfinished = "";
  for await (const chunk of chunks) {
    const lines = decoder.write(chunk).split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop()!;
    const events = lines.map(readEvent);
    const changes = events.filter((each): each is Change => each !== undefined && !(each instanceof ClusterError));
    if (changes.length > 0) yield changes;
    const failure = events.find((each) => each instanceof ClusterError);
    if (failure) throw failure;
  }
}

/** Nothing for a line that makes no sense: failing would only bring the same line again. */
function readEvent(line: string): Change | ClusterError | undefined {
  try {
    const { type, object } = parseJson(line) as unknown as { type: string; object: Resource };
    if (type === "ERROR") return watchFailure(object as Failure);
    const version = object.metadata.resourceVersion;
    if (type === "BOOKMARK") return version === undefined ? undefined : { type: "bookmark", version };
    return { type: type === "DELETED" ? "deleted" : "changed", resource: object };
  } catch {
    return undefined;
  }
}

interface Failure {
  code?: number;
  message?: string;
  details?: { retryAfterSeconds?: number };
}

function watchFailure({ code = 500, message = "The watch failed", details }: Failure): ClusterError {
  // After etcd is restored, our version lies in the future, and is of as little use as an expired one.
  const status = message.includes("Too large resource version") ? 410 : code;
  return new ClusterError(status, message, details?.retryAfterSeconds && details.retryAfterSeconds * 1000);
}
