import type { Job, Work } from "../host/job.js";
import { remove, stop } from "./clean-up.js";
import { collect } from "./collect.js";
import { gather } from "./gather.js";
import { deliverDeadline, inspect } from "./inspect.js";
import { launch, locate } from "./launch.js";
import { resolveArray, resolvePolicy } from "./resolve.js";
import { acquireToken, releaseToken } from "./tokens.js";

const FOR_AN_ATTEMPT = { acquireToken, releaseToken, launch, locate, inspect, collect, stop, remove };

/** The whole of what the engine does to the world on behalf of a machine. */
export function perform(job: Job, work: Work): Promise<void> {
  switch (work.type) {
    case "deadline":
      return deliverDeadline(job, work.deadline);
    case "resolvePolicy":
      return resolvePolicy(job as Job<"task">);
    case "resolveArray":
      return resolveArray(job as Job<"array">);
    case "gather":
      return gather(job as Job<"array">);
    default:
      return FOR_AN_ATTEMPT[work.type](job as Job<"task">, work.attempt);
  }
}
