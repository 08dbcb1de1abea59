import { RECOVERS_ANNOTATION, type RunDocument } from "../spec/document.js";
import { isJsonObject, setKey, type Json, type JsonObject } from "../spec/json.js";
import { formatPath, quote, suggest, type Path } from "../spec/problem.js";
import { checkDocument } from "../spec/read.js";
import { Unquoted } from "../spec/reading/scalars.js";
import { isFinished, type Summary } from "../spec/summary.js";
import { SortieError } from "./errors.js";
import { isText, ownDeclarations, type Declarations } from "./inputs.js";
import { prefixOf } from "./names.js";
import { unknownInput, withValue } from "./prepare.js";
import { reading } from "./refusal.js";

const STEP = /\.([^.[\]]+)|\[(\d+)\]|\["([^"]*)"\]/gy;

/** `stored` has the inputs of the definition that the document refers to, if it does. */
export function recoveryOf(old: Summary, document: RunDocument, set: JsonObject, stored?: Declarations): RunDocument {
  if (!isFinished(old.phase)) {
    throw new SortieError(
      "NotApplicable",
      `${old.name} has not finished. Wait for it, or abort it, and then recover it.`,
    );
  }
  const { name: _name, generateName, annotations, ...rest } = document.metadata;
  const metadata = {
    ...rest,
    generateName: generateName ?? prefixOf(old.name),
    annotations: { ...annotations, [RECOVERS_ANNOTATION]: `${old.name}/${old.uid}` },
  };
  let changed = { ...document, metadata } as unknown as Json;
  for (const [text, value] of Object.entries(set)) {
    const path = parsePath(text);
    const isInput = path[0] === "spec" && path[1] === "inputs" && path.length > 2;
    changed = isInput
      ? assignInput(changed as unknown as RunDocument, path, value, stored)
      : assign(changed, path, 0, value);
  }
  return reading(() => checkDocument(changed) as RunDocument);
}

/** `inputs.NAME` stands for the input's value, so its declaration stays and decides how a bare word is read. */
function assignInput(document: RunDocument, path: Path, given: Json, stored?: Declarations): Json {
  const [, , step, ...rest] = path;
  const name = String(step);
  const declared = stored ?? ownDeclarations(document);
  const isWord = rest.length === 0 && given instanceof Unquoted;
  const value = isWord && isText(declared[name]) ? given.written : given;
  if (stored || document.kind === "Task") return assign(document as unknown as Json, path, 0, value);
  if (!Object.hasOwn(declared, name)) throw unknownInput(name, Object.keys(declared));
  const spelledOut = assign(document as unknown as Json, path.slice(0, 3), 0, declared[name] as JsonObject);
  if (rest.length > 0) return assign(spelledOut, [...path.slice(0, 3), "default", ...rest], 0, value);
  return assign(spelledOut, path, 0, withValue(name, declared[name]!, value) as JsonObject);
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
    new SortieError(
      "Invalid",
      `Cannot set ${formatPath(path)}: ${formatPath(path.slice(0, depth))} ${why}${why.endsWith("?") ? "" : "."}`,
    );

  if (typeof step === "number") {
    const list = target ?? [];
    if (!Array.isArray(list)) throw refuse("is not a list");
    if (step > list.length) throw refuse(`has only ${list.length} entries`);
    return list.toSpliced(step, 1, ...(removes ? [] : [assign(list[step], path, depth + 1, value)]));
  }
  if (Array.isArray(target)) throw refuse("is a list, so give a position in brackets");
  if (target !== undefined && !isJsonObject(target)) throw refuse("is not a map");
  const map = { ...target };
  // A slip in a node's name would otherwise add a node. A whole one may be added.
  const isNodes =
    ["nodes", "finally"].includes(String(path[depth - 1])) && ["spec", "workflow"].includes(String(path[depth - 2]));
  if (isNodes && !Object.hasOwn(map, step) && (removes || depth < path.length - 1)) {
    const known = Object.keys(map);
    throw refuse(`has no ${quote(step)}${known.length > 0 ? `; ${suggest(step, known)}` : ""}`);
  }
  if (removes) delete map[step];
  else setKey(map, step, assign(Object.hasOwn(map, step) ? map[step] : undefined, path, depth + 1, value));
  return map;
}
