import { flushCompileCache } from "node:module";
import { setFlagsFromString } from "node:v8";

/**
 * V8 sees that some of XState's snapshots last, and so makes all of them in the old generation, where most are garbage at
 * once. Call it once the modules are loaded: Node's own lose their compiled code when a flag changes.
 */
export function keepGarbageYoung(): void {
  // Code that is saved under other flags than the next start has is of no use to it.
  flushCompileCache();
  setFlagsFromString("--no-allocation-site-pretenuring");
}
