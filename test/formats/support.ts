import type { Pod } from "../../src/spec/kubernetes.js";
import { envOf, type Fate } from "../support/fates.js";

/** The fixtures only get older. */
export const CONFIG = { pools: { slots: { size: 1 } }, retention: "3650d" };

/** What its command would do. A pipeline's worker goes on. */
export const fateOf = (pod: Pod): Fate =>
  envOf(pod, "V") ? { type: "succeed", message: `{"v": ${envOf(pod, "V")}}` } : { type: "run" };
