import { againstIndexedJob } from "../rig/arrays.js";
import type { Bench } from "../rig/bench.js";
import { goal } from "../rig/report.js";

export default (bench: Bench) => againstIndexedJob(bench, 100, goal.ratioAtLeast(4));
