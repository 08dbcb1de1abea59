import type { Document } from "../document.js";
import { isJsonObject, type Json } from "../json.js";
import { Problem, shorten, type Path } from "../problem.js";
import { compile } from "./program.js";
import { OPENING, splitTemplate, wholeExpression } from "./template.js";

const SHELL = /(^|\/)(a|ba|da|k|z)?sh$/;

const DATA_FIELDS = new Set(["inputs", "fixedInputs", "array", "outputs"]);

/** Numbers, and names that Sortie has checked. */
const HARMLESS = new Set(["index", "attempt", "run"]);

/** As Argo and Jinja write one. */
const BARE_EXPRESSION = /(?<!\$)\{\{ *(item|index|attempt|inputs|nodes|run)\b[^{}]{0,200}\}\}/;

/**
 * A warning for each place where a value becomes part of a shell script, which would run it as code, and for each
 * expression that lacks its `$`.
 */
export function warningsOf(document: Document): string[] {
  const warnings: string[] = [];

  /** `inputs` are those of the task that the value is in. */
  function visit(value: unknown, path: Path, inputs?: Placed): void {
    if (Array.isArray(value)) value.forEach((each, index) => visit(each, [...path, index], inputs));
    const bare = typeof value === "string" && !value.includes(OPENING) && BARE_EXPRESSION.exec(value)?.[0];
    if (bare) warnings.push(new Problem(`${bare} stays as it is; for its value, write $${bare}`, path).describe());
    if (!isJsonObject(value)) return;
    if (value.inputs !== undefined) inputs = { value: value.inputs, path: [...path, "inputs"] };
    const words = ["command", "args"].flatMap((field) =>
      wordsOf({ value: value[field], path: [...path, field] }, inputs),
    );
    const script = scriptIn(words);
    const advice = script && adviceOn(script.text, value.env);
    if (advice) warnings.push(new Problem(advice, script.path).describe());
    // A node may have one of these names, but a task's or a workflow's field of that name is data.
    const isNodes = ["nodes", "finally", "templates"].includes(path.at(-1) as string);
    for (const [key, each] of Object.entries(value))
      if (isNodes || !DATA_FIELDS.has(key)) visit(each, [...path, key], inputs);
  }

  visit(document.spec, ["spec"]);
  return warnings;
}

interface Word {
  text: string;
  path: Path;
}

interface Placed {
  value: Json | undefined;
  path: Path;
}

function adviceOn(script: string, env: Json | undefined): string | undefined {
  const danger = "is spliced into a shell script, which runs its value as code";
  const source = splitTemplate(script).sources.find(mayBeCode);
  if (source) return `\${{ ${shorten(source)} }} ${danger}; pass it through env, and write "$NAME" in the script`;
  // Kubernetes puts the value of `$(NAME)` into the script before the shell reads it.
  const expanded = new Set([...script.matchAll(/\$\$|\$\(([^()]+)\)/g)].map((match) => match[1]));
  const variables = Array.isArray(env)
    ? env.filter(isJsonObject).map((each) => [each.name, each.value])
    : Object.entries(isJsonObject(env) ? env : {});
  const [name] =
    variables.find(
      ([key, text]) =>
        expanded.has(key as string) && typeof text === "string" && splitTemplate(text).sources.some(mayBeCode),
    ) ?? [];
  return typeof name === "string" ? `$(${name}) ${danger}; write "$${name}" in the script` : undefined;
}

/** A list that is all one of the task's own inputs is read where that is written. */
function wordsOf({ value, path }: Placed, inputs?: Placed): Word[] {
  if (Array.isArray(value))
    return value.flatMap((text, index) => (typeof text === "string" ? [{ text, path: [...path, index] }] : []));
  const source = typeof value === "string" ? wholeExpression(splitTemplate(value), true) : undefined;
  if (source === undefined || !inputs) return [];
  return compile(source).references.flatMap(([variable, ...keys]) => {
    if (variable !== "inputs") return [];
    const carried = keys.reduce((within, key) => (isJsonObject(within) ? within[key] : undefined), inputs.value);
    return wordsOf({ value: carried, path: [...inputs.path, ...keys] });
  });
}

/** The first word after `-c` that is not an option. Later words are the script's arguments, which are safe. */
function scriptIn(words: Word[]): Word | undefined {
  const shell = words.findIndex(({ text }) => SHELL.test(text));
  let takesScript = false;
  for (let at = shell + 1; shell >= 0 && at < words.length; at++) {
    const { text } = words[at]!;
    if (!/^[-+][-\w]*$/.test(text)) return takesScript ? words[at] : undefined;
    if (text.startsWith("--")) continue;
    takesScript ||= text.includes("c");
    if (/o/i.test(text)) at++; // `-o pipefail`
  }
  return undefined;
}

function mayBeCode(source: string): boolean {
  const { references, type } = compile(source);
  // A failure's message is a task's own words.
  const isHarmless = ([name, field]: string[]): boolean => HARMLESS.has(name!) && field !== "failure";
  return !["int", "double", "bool"].includes(type) && !references.every(isHarmless);
}
