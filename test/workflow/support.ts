import type { Pod } from "../../src/spec/kubernetes.js";
import type { NodeSummary } from "../../src/spec/summary.js";
import type { Fate } from "../support/fates.js";
import { idOf, type World } from "../support/world.js";

export function workflow(run: string, spec: object, metadata: object = {}) {
  return { apiVersion: "sortie.dev/v1", kind: "Workflow", metadata: { ...idOf(run), ...metadata }, spec };
}

export function definition(name: string, spec: object) {
  return { apiVersion: "sortie.dev/v1", kind: "Definition", metadata: idOf(name), spec };
}

/** A task whose pod does what its environment says: see `obey`. */
export function job(env: Record<string, unknown> = {}, fields: object = {}) {
  return { image: "local/busybox:1", env, ...fields };
}

export const step = (env: Record<string, unknown> = {}, node: object = {}, fields: object = {}) => ({
  task: job(env, fields),
  ...node,
});

export function envOf(pod: Pod): Record<string, string> {
  return Object.fromEntries(
    pod.spec.containers[0]!.env!.map(({ name, value }) => [name, value!.replaceAll("$$", "$")]),
  );
}

/** `OUT` is the pod's output, `FAIL=true` fails it unless its image is `fixed`, and `TAKES` is how long it runs. */
export function obey(world: World) {
  const started: { run: string; path: string; at: number; env: Record<string, string> }[] = [];
  world.cluster.decide = (pod) => {
    const env = envOf(pod);
    const { name, path } = world.ownerOf(pod);
    started.push({ run: name, path, at: world.now, env });
    const fails = env.FAIL === "true" && pod.spec.containers[0]!.image !== "fixed";
    const end: Fate = fails ? { type: "fail", exitCode: 1 } : { type: "succeed", message: env.OUT };
    return env.TAKES ? world.runsFor(env.TAKES, end) : end;
  };
  const paths = (run?: string) => started.filter((each) => (run ?? each.run) === each.run).map((each) => each.path);
  return { started, paths };
}

/** Every node's phase, by its path. */
export function phases({ nodes = [] }: { nodes?: NodeSummary[] }, prefix = ""): Record<string, string> {
  const entries = nodes.flatMap((node) => [
    [prefix + node.name, node.phase],
    ...Object.entries(phases(node, `${prefix}${node.name}/`)),
  ]);
  return Object.fromEntries(entries);
}

export async function recover(world: World, earlier: string, name: string, change = (spec: any) => spec) {
  const [{ uid }, document] = [await world.get(earlier), await world.queries.document(idOf(earlier))];
  const annotations = { "sortie.dev/recovers": `${earlier}/${uid}` };
  return { ...document, metadata: { name, annotations }, spec: change(structuredClone(document.spec)) };
}
