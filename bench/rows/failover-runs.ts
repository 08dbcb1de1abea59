import type { Bench } from "../rig/bench.js";
import { failOver } from "../rig/failover.js";

export default (bench: Bench) => failOver(bench, "separate runs");
