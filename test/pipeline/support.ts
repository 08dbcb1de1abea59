import { DEPLOYMENT, RUN_LABEL, VERSION_LABEL, type Deployment, type Pod } from "../../src/spec/kubernetes.js";
import type { Fate } from "../support/fates.js";
import { idOf, type World } from "../support/world.js";

export { apply, command } from "../schedule/support.js";

export function pipeline(run: string, spec: object = {}, metadata: object = {}) {
  const fields = "pod" in spec ? spec : { image: "local/busybox:1", ...spec };
  return { apiVersion: "sortie.dev/v1", kind: "Pipeline", metadata: { ...idOf(run), ...metadata }, spec: fields };
}

/** A worker runs, unless its image is `waits/REASON`. */
export function byImage(pod: Pod): Fate {
  const reason = /^waits\/(\w+)$/.exec(pod.spec.containers[0]!.image ?? "")?.[1];
  if (reason === "Unschedulable") return { type: "unschedulable" };
  return reason ? { type: "wait", reason, message: "the kubelet's words" } : { type: "run" };
}

export const deploymentOf = (world: World, name: string) =>
  world.cluster.all(DEPLOYMENT).find(({ metadata }) => metadata.name!.startsWith(`${name}-`)) as Deployment;

export const workersOf = (world: World, name: string) =>
  world.cluster
    .pods()
    .filter(({ metadata }) => metadata.labels?.[RUN_LABEL] === name && metadata.labels[VERSION_LABEL]);

/** The states that its log has passed through. */
export const statesOf = (world: World, name: string) =>
  world
    .records(name)
    .map(({ state }) => state)
    .filter((state, at, all) => state !== all[at - 1]);

export async function remove(world: World, name: string) {
  world.control(name, { type: "delete" });
  return world.settled(name);
}
