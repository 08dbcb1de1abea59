import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { PermanentError } from "../../../spec/failure.js";
import type { CollectPlan } from "../../../spec/files.js";
import { KEPT } from "../keys.js";
import { documentPath, workPath } from "../layout.js";
import type { Bucket } from "../s3/bucket.js";
import { documentKey, type Job, type Manifest, manifestKey, pollDelayMs, requestKey } from "../s3/handover.js";
import { type Entry, invalidOutput, keepOutput, openUnfollowed, readDocument } from "../tree.js";
import { uploadFile } from "./transfer.js";

const INLINE_DOCUMENT_BYTES = 256 * 1024;
/** A store that has never answered is probably misconfigured. One that has is worth a long task's patience. */
const FIRST_CONTACT_MS = 30_000;
const OUTAGE_MS = 30 * 60_000;

export async function handOver(bucket: Bucket, job: Job): Promise<void> {
  const plan = await awaitRequest(bucket, job);
  const manifest = await upload(bucket, job, plan).catch((error: unknown): Manifest => {
    if (error instanceof PermanentError) return { invalid: error.message };
    throw error;
  });
  await bucket.put(manifestKey(job.attempt), JSON.stringify(manifest));
}

async function awaitRequest(bucket: Bucket, { attempt }: Job): Promise<CollectPlan> {
  const start = performance.now();
  let giveUpAt = start + FIRST_CONTACT_MS;
  for (;;) {
    try {
      const request = await bucket.get(requestKey(attempt));
      if (request) return (await json(request.body)) as CollectPlan;
      giveUpAt = performance.now() + OUTAGE_MS;
    } catch (error) {
      if (performance.now() > giveUpAt) throw error;
    }
    await sleep(pollDelayMs(performance.now() - start));
  }
}

async function upload(bucket: Bucket, job: Job, plan: CollectPlan): Promise<Manifest> {
  const outputs: string[] = [];
  for (const [name, path] of Object.entries(plan.out)) {
    if (await keepOutput(job.work, workPath(path), (entry) => uploadEntry(bucket, job, entry))) outputs.push(name);
  }
  const documents = [];
  for (const name of plan.documents) {
    const document = await readDocument(job.work, documentPath(name));
    if (!document) continue;
    if ("tooLarge" in document) {
      documents.push({ name, size: document.tooLarge });
    } else if (document.content.length <= INLINE_DOCUMENT_BYTES) {
      documents.push({ name, size: document.content.length, base64: Buffer.from(document.content).toString("base64") });
    } else {
      await bucket.put(documentKey(job.attempt, documentPath(name)), document.content);
      documents.push({ name, size: document.content.length });
    }
  }
  return { documents, outputs };
}

async function uploadEntry(bucket: Bucket, { attempt, work }: Job, { path, stats }: Entry): Promise<void> {
  const key = `${attempt}/${KEPT}/${path}${stats.isDirectory() ? "/" : ""}`;
  if (!bucket.fits(key)) throw invalidOutput(path, "has a path too long for S3. Shorten it, or put it in an archive");
  if (stats.isDirectory()) return bucket.put(key, new Uint8Array());
  const file = await openUnfollowed(join(work, path));
  try {
    await uploadFile(bucket, key, file);
  } finally {
    await file.close();
  }
}
