import { listOf, mapOf, TEXT, type Shape } from "./shape.js";

/*
 * Kubernetes objects pass through with fields that we have never heard of, which are read as kubectl reads them. These
 * shapes know only where text is wanted and where `$(VAR)` is expanded, by the names that the API uses everywhere.
 */

type Known = Record<string, Shape>;

/** Any value, since a custom resource may use a familiar name in a way of its own. */
const ANY: Shape = { expected: "JSON", reading: "kubectl", fields: { shapeOf: shapeByName, required: [] } };
ANY.items = ANY;

function orAny(shape: Shape): Shape {
  return { ...ANY, ...shape };
}

function structure(known: Known, required: readonly string[] = []): Shape {
  const shapeOf = (key: string): Shape => (Object.hasOwn(known, key) ? known[key]! : shapeByName(key));
  return { expected: "a map", fields: { shapeOf, required } };
}

const EXPANDED: Shape = { ...TEXT, expanded: true };
const LIKELY_TEXT = orAny(TEXT);
const TEXT_LIST = orAny({ ...TEXT, items: LIKELY_TEXT });
const TEXT_MAP = orAny(mapOf(TEXT));
const SELECTOR = orAny(mapOf(LIKELY_TEXT));
const PAIRS = orAny(listOf(orAny(structure({ value: LIKELY_TEXT, values: TEXT_LIST }))));

/** `loosen` says what to do with a value of another form than a container's. */
function container(loosen: (shape: Shape) => Shape, extra: Known = {}, required: string[] = []): Shape {
  const words = loosen(listOf(EXPANDED));
  const probe = orAny(structure({ exec: orAny(structure({ command: words })) }));
  const known = {
    command: words,
    args: words,
    env: loosen(listOf(loosen(structure({ value: EXPANDED }, required)))),
    volumeMounts: loosen(listOf(loosen(structure({ subPathExpr: EXPANDED })))),
    livenessProbe: probe,
    readinessProbe: probe,
    startupProbe: probe,
  };
  return loosen(structure({ ...known, ...extra }, required));
}

const LIKELY_CONTAINER = container(orAny);
const LIKELY_CONTAINERS = orAny(listOf(LIKELY_CONTAINER));

const BY_NAME = new Map<string, Shape>([
  ...each(["name", "namespace", "image", "key", "topologyKey", "hostname", "subdomain", "prefix"], LIKELY_TEXT),
  ...each(["path", "mountPath", "subPath", "workingDir", "secretName", "claimName", "containerName"], LIKELY_TEXT),
  ...each(["serviceAccountName", "nodeName", "priorityClassName", "runtimeClassName", "schedulerName"], LIKELY_TEXT),
  ...each(["labels", "annotations"], TEXT_MAP),
  ...each(["nodeSelector", "matchLabels", "volumeAttributes"], SELECTOR),
  ...each(["command", "args", "namespaces", "hostnames"], TEXT_LIST),
  ...each(["env", "tolerations", "matchExpressions", "matchFields", "sysctls", "httpHeaders", "options"], PAIRS),
  ["container", LIKELY_CONTAINER],
]);

function each(keys: string[], shape: Shape): [string, Shape][] {
  return keys.map((key) => [key, shape]);
}

function shapeByName(key: string): Shape {
  return BY_NAME.get(key) ?? (/[cC]ontainers$/.test(key) ? LIKELY_CONTAINERS : ANY);
}

export const PART = structure({ value: LIKELY_TEXT });

export const MANIFEST = structure(
  { apiVersion: TEXT, kind: TEXT, metadata: structure({}), data: SELECTOR, stringData: SELECTOR },
  ["apiVersion", "kind"],
);

export function podShape(quantities: Shape): Shape {
  const resources = structure({ requests: quantities, limits: quantities });
  const containers = listOf(container((shape) => shape, { name: TEXT, image: TEXT, resources }, ["name"]));
  return structure({ containers, initContainers: containers, resources }, ["containers"]);
}
