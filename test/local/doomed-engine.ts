/** An engine for a test to kill. It creates the pods that it is given, says so, and waits. */
import { text } from "node:stream/consumers";
import { openLocalCluster } from "../../src/adapters/local/index.js";

const { pods, ...options } = JSON.parse(await text(process.stdin));
const cluster = await openLocalCluster({ ...options, logger: console });
for (const pod of pods) await cluster.create(pod);
console.log("created");
