import { isDeepStrictEqual } from "node:util";
import { setKey } from "../../spec/json.js";
import type { Container, PodSpec } from "../../spec/kubernetes.js";
import { mergeResources } from "./resources.js";

type Merge<T> = (under: T, over: T) => T;
/** How a field is merged where both layers have it. Without a rule, the upper layer's value stands whole. */
type Rules<T> = { [Key in keyof T]?: Merge<NonNullable<T[Key]>> };

type Affinity = NonNullable<PodSpec["affinity"]>;
type NodeAffinity = NonNullable<Affinity["nodeAffinity"]>;
type NodeSelector = NonNullable<NodeAffinity["requiredDuringSchedulingIgnoredDuringExecution"]>;

const CONTAINER: Rules<Container> = {
  env: byKey("name"),
  envFrom: union,
  volumeMounts: byKey("mountPath"),
  securityContext: byField,
  resources: mergeResources,
};

const NODE_AFFINITY: Rules<NodeAffinity> = {
  requiredDuringSchedulingIgnoredDuringExecution: requireBoth,
  preferredDuringSchedulingIgnoredDuringExecution: union,
};

const POD_SPEC: Rules<PodSpec> = {
  nodeSelector: byField,
  securityContext: byField,
  tolerations: union,
  volumes: byKey("name"),
  imagePullSecrets: byKey("name"),
  resourceClaims: byKey("name"),
  schedulingGates: byKey("name"),
  hostAliases: byKey("ip"),
  topologySpreadConstraints: byKey("topologyKey"),
  affinity: (under, over) => byField(under, over, { nodeAffinity: (a, b) => byField(a, b, NODE_AFFINITY) }),
};

/** The upper layer wins. Neither is changed, and the result shares what it takes from them. */
export function mergeContainers<Over extends Partial<Container>>(under: Partial<Container> = {}, over: Over): Over {
  return byField<Partial<Container>>(under, over, CONTAINER) as Over;
}

/** Likewise. The upper layer's lists of containers stand whole. */
export function mergePodSpecs<Over extends Partial<PodSpec>>(under: Partial<PodSpec> = {}, over: Over): Over {
  return byField<Partial<PodSpec>>(under, over, POD_SPEC) as Over;
}

function byField<T extends object>(under: T, over: T, rules: Rules<T> = {}): T {
  const merged: Record<string, unknown> = {};
  for (const key in under) if (under[key] != null) setKey(merged, key, under[key]);
  for (const key in over) {
    const value = over[key];
    if (value == null) continue;
    const rule = Object.hasOwn(rules, key) && Object.hasOwn(merged, key) ? (rules[key] as Merge<unknown>) : undefined;
    setKey(merged, key, rule ? rule(merged[key], value) : value);
  }
  return merged as T;
}

/** The lower layer's entries come first, so that the upper layer's `$(VAR)` references can see them. */
function byKey<Key extends string>(key: Key): <T extends { [Each in Key]?: string }>(under: T[], over: T[]) => T[] {
  return (under, over) => {
    const taken = new Set(over.map((entry) => entry[key]));
    return [...under.filter((entry) => !taken.has(entry[key])), ...over];
  };
}

function union<T>(under: T[], over: T[]): T[] {
  return [...under.filter((entry) => !over.some((other) => isDeepStrictEqual(entry, other))), ...over];
}

/** Terms are alternatives, so appending them would let a node pass on one layer alone. Each pair is joined instead. */
function requireBoth(under: NodeSelector, over: NodeSelector): NodeSelector {
  const rules = { matchExpressions: byKey("key"), matchFields: byKey("key") };
  const nodeSelectorTerms = over.nodeSelectorTerms.flatMap((upper) =>
    under.nodeSelectorTerms.map((lower) => byField(lower, upper, rules)),
  );
  return { nodeSelectorTerms };
}
