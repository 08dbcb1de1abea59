import { RECOVERS_ANNOTATION, type RunDocument } from "../spec/document.js";
import { isJsonObject, setKey, type Json, type JsonObject } from "../spec/json.js";
import { formatPath, type Path } from "../spec/problem.js";
import { checkDocument } from "../spec/read.js";
import { isFinished, type Summary } from "../spec/summary.js";
import { SortieError } from "./errors.js";
import { reading } from "./prepare.js";

const STEP = /\.([^.[\]]+)|\[(\d+)\]|\["([^"]*)"\]/gy;

/** As long as `generateName` may be, less its dash. */
const PREFIX_CHARACTERS = 54;

export function recoveryOf(old: Summary, document: RunDocument, set: JsonObject): RunDocument {
  if (!isFinished(old.phase)) {
    throw new SortieError(
      "NotApplicable",
      `${old.name} has not finished. Wait for it, or abort it, and then recover it.`,
    );
  }
  const { name: _name, generateName, annotations, ...rest } = document.metadata;
  const metadata = {
    ...rest,
    generateName: generateName ?? `${old.name.slice(0, PREFIX_CHARACTERS)}-`,
    annotations: { ...annotations, [RECOVERS_ANNOTATION]: `${old.name}/${old.uid}` },
  };
  let changed = { ...document, metadata } as unknown as Json;
  for (const [path, value] of Object.entries(set)) changed = assign(changed, parsePath(path), 0, value);
  return reading(() => checkDocument(changed) as RunDocument);
}

function parsePath(text: string): Path {
  const dotted = /^(spec|metadata)[.[]/.test(text) ? `.${text}` : `.spec.${text}`;
  const steps = [...dotted.matchAll(STEP)];
  if (steps.map(([written]) => written).join("") !== dotted) {
    throw new SortieError(
      "Invalid",
      `"${text}" is not a path such as image, command[1] or resources.limits["nvidia.com/gpu"].`,
    );
  }
  return steps.map(([, key, position, quoted]) => key ?? quoted ?? Number(position));
}

/** A copy of `target` with the value at the path. Null takes a list's entry or a map's key away. */
function assign(target: Json | undefined, path: Path, depth: number, value: Json): Json {
  if (depth === path.length) return value;
  const step = path[depth]!;
  const removes = value === null && depth === path.length - 1;
  const refuse = (why: string): SortieError =>
    new SortieError("Invalid", `Cannot set ${formatPath(path)}: ${formatPath(path.slice(0, depth))} ${why}.`);

  if (typeof step === "number") {
    const list = target ?? [];
    if (!Array.isArray(list)) throw refuse("is not a list");
    if (step > list.length) throw refuse(`has only ${list.length} entries`);
    return list.toSpliced(step, 1, ...(removes ? [] : [assign(list[step], path, depth + 1, value)]));
  }
  if (Array.isArray(target)) throw refuse("is a list, so give a position in brackets");
  if (target !== undefined && !isJsonObject(target)) throw refuse("is not a map");
  const map = { ...target };
  if (removes) delete map[step];
  else setKey(map, step, assign(Object.hasOwn(map, step) ? map[step] : undefined, path, depth + 1, value));
  return map;
}
