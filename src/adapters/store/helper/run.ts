import type { Input } from "../layout.js";
import { Bucket, describeError } from "../s3/bucket.js";
import { type Job, SYSTEM_FAILURE } from "../s3/handover.js";
import { forEachConcurrently } from "../tree.js";
import { keepSaving, restore } from "./checkpoint.js";
import { handOver } from "./collect.js";
import { below, download } from "./transfer.js";

/** Gives the exit code. */
export async function run(command: string | undefined, args: string[], stop: AbortSignal): Promise<number> {
  try {
    const [job, ...inputs] = args.map((argument): unknown => JSON.parse(argument)) as [Job?, ...Input[]];
    if (!job) throw new Error("This program is started by the Sortie engine, inside a task's pod");
    const bucket = new Bucket(job.address);
    if (command === "fetch") await fetchAll(bucket, job, inputs);
    else if (command === "collect") await handOver(bucket, job);
    else if (command === "checkpoint" && job.checkpoint) await keepSaving(bucket, job.checkpoint, stop);
    else throw new Error(`Unknown command "${command}". Match helperImage to the engine's version`);
    return 0;
  } catch (error) {
    console.error(`The store helper failed: ${describeError(error)}`);
    return SYSTEM_FAILURE;
  }
}

async function fetchAll(bucket: Bucket, job: Job, inputs: Input[]): Promise<void> {
  await forEachConcurrently(inputs, ({ key, path }) => download(bucket, key, below(job.work, path)));
  if (job.checkpoint) await restore(bucket, job.checkpoint);
}
