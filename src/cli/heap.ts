import { setFlagsFromString } from "node:v8";

/**
 * V8 sees that some of XState's snapshots last, and so makes all of them in the old generation, where most are garbage at
 * once. Call it once the modules are loaded: Node's own lose their compiled code when a flag changes.
 */
export function keepGarbageYoung(): void {
  setFlagsFromString("--no-allocation-site-pretenuring");
}
