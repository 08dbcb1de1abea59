import { againstIndexedJob } from "../rig/arrays.js";
import type { Bench } from "../rig/bench.js";
import { goal } from "../rig/report.js";

export default (bench: Bench) => againstIndexedJob(bench, undefined, goal.ratioAtLeast(1));
