import { buffer, json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import type { DataStore, Place } from "../../../actors/ports/store.js";
import { PermanentError } from "../../../spec/failure.js";
import type { Collected, CollectPlan } from "../../../spec/files.js";
import type { Pod } from "../../../spec/kubernetes.js";
import { LIMITS } from "../../../spec/limits.js";
import { KEPT, referenceTo } from "../keys.js";
import { documentPath, workPath } from "../layout.js";
import type { Document } from "../tree.js";
import type { Bucket, StoredObject } from "./bucket.js";
import { documentKey, type Manifest, manifestKey, pollDelayMs, requestKey } from "./handover.js";
import { COLLECTOR } from "./pod.js";

type PodAccess = Parameters<DataStore["collect"]>[2];

const FIRST_POD_READ_MS = 1000;
const MAX_POD_READ_GAP_MS = 15_000;
const STILL_STARTING = ["ContainerCreating", "PodInitializing", "ErrImagePull"];

// Whoever has the namespace's credentials can write a manifest, so it is checked, and it names no keys.
const manifestSchema: z.ZodType<Manifest> = z.union([
  z.object({
    documents: z.array(z.object({ name: z.string(), size: z.number(), base64: z.string().optional() })),
    outputs: z.array(z.string()),
  }),
  z.object({ invalid: z.string() }),
]);

export async function collect(
  bucket: Bucket,
  place: Place,
  plan: CollectPlan,
  pod: PodAccess,
): Promise<Collected | { lost: string }> {
  if (plan.documents.length === 0 && Object.keys(plan.out).length === 0) return { documents: {}, references: {} };
  await bucket.put(requestKey(place.attempt), JSON.stringify(plan));
  const answer = await awaitManifest(bucket, place, pod);
  if ("lost" in answer) return answer;

  const manifest = manifestSchema.safeParse(await json(bounded(answer)).catch(rethrowUnlessSyntax)).data;
  if (!manifest)
    return { lost: `${COLLECTOR} left an unreadable manifest. Match helperImage to the engine's version.` };
  if ("invalid" in manifest) throw new PermanentError("OutputInvalid", manifest.invalid);

  const documents: [string, Document][] = [];
  for (const { name, size, base64 } of manifest.documents.filter((each) => plan.documents.includes(each.name))) {
    if (size > LIMITS.outputBytes) documents.push([name, { tooLarge: size }]);
    else if (base64 !== undefined) documents.push([name, { content: Buffer.from(base64, "base64") }]);
    else {
      const object = await bucket.get(documentKey(place.attempt, documentPath(name)));
      if (!object) return { lost: `${name} has gone from the store.` };
      documents.push([name, { content: await buffer(bounded(object)) }]);
    }
  }
  const written = new Set(manifest.outputs);
  const references = Object.entries(plan.out)
    .filter(([name]) => written.has(name))
    .map(([name, path]) => [name, referenceTo(`${place.attempt}/${KEPT}/${workPath(path)}`)] as const);
  return { documents: Object.fromEntries(documents), references: Object.fromEntries(references) };
}

async function awaitManifest(bucket: Bucket, place: Place, pod: PodAccess): Promise<StoredObject | { lost: string }> {
  const start = performance.now();
  let nextPodRead = FIRST_POD_READ_MS;
  for (;;) {
    await sleep(pollDelayMs(performance.now() - start), undefined, { signal: pod.signal });
    const waited = performance.now() - start;
    let lost: string | undefined;
    if (waited >= nextPodRead) {
      lost = whyLost(await pod.readPod());
      nextPodRead = waited + Math.min(waited, MAX_POD_READ_GAP_MS);
    }
    // After the pod, because a collector also ends when it has done its work.
    const manifest = await bucket.get(manifestKey(place.attempt));
    if (manifest) return manifest;
    if (lost !== undefined) return { lost };
  }
}

function whyLost(pod: Pod | undefined): string | undefined {
  if (!pod) return "The pod went before it had handed over its outputs.";
  const { terminated, waiting } = pod.status?.containerStatuses?.find(({ name }) => name === COLLECTOR)?.state ?? {};
  if (terminated) {
    const words = terminated.message?.trim() || terminated.reason || "no reason given";
    return `${COLLECTOR} exited with code ${terminated.exitCode} before it had handed over the outputs: ${words}`;
  }
  if (waiting?.reason && !STILL_STARTING.includes(waiting.reason)) {
    return `${COLLECTOR} cannot start: ${waiting.message ?? waiting.reason}`;
  }
  if (pod.metadata.deletionTimestamp || pod.status?.phase === "Failed" || pod.status?.phase === "Succeeded") {
    return "The pod was stopped before it had handed over its outputs.";
  }
  return undefined;
}

function bounded({ body, size }: StoredObject): StoredObject["body"] {
  if (size <= LIMITS.outputBytes) return body;
  body.destroy();
  throw new PermanentError("OutputTooLarge", `The pod handed over ${size} bytes as a document. Use files.out.`);
}

function rethrowUnlessSyntax(error: unknown): void {
  if (!(error instanceof SyntaxError)) throw error;
}
