import type { Document } from "../document.js";
import { isJsonObject, type Json } from "../json.js";
import { Problem, shorten, type Path } from "../problem.js";
import { compile } from "./program.js";
import { splitTemplate } from "./template.js";

const SHELL = /(^|\/)(a|ba|da|k|z)?sh$/;

const DATA_FIELDS = new Set(["inputs", "fixedInputs", "array", "outputs"]);

/** Numbers, and names that Sortie has checked. */
const HARMLESS = new Set(["index", "attempt", "run"]);

/** A warning for each place where a value becomes part of a shell script, which would run it as code. */
export function shellSplices(document: Document): string[] {
  const warnings: string[] = [];

  function visit(value: unknown, path: Path): void {
    if (Array.isArray(value)) value.forEach((each, index) => visit(each, [...path, index]));
    if (!isJsonObject(value)) return;
    const words = ["command", "args"].flatMap((field) => wordsOf(value[field], [...path, field]));
    const script = scriptIn(words);
    const source = script && splitTemplate(script.text).sources.find(mayBeCode);
    if (source) {
      const advice = `\${{ ${shorten(source)} }} is spliced into a shell script, which runs its value as code; pass it through env, and write "$NAME" in the script`;
      warnings.push(new Problem(advice, script.path).describe());
    }
    // A node may have one of these names, but a task's or a workflow's field of that name is data.
    const isNodes = ["nodes", "finally", "templates"].includes(path.at(-1) as string);
    for (const [key, each] of Object.entries(value)) if (isNodes || !DATA_FIELDS.has(key)) visit(each, [...path, key]);
  }

  visit(document.spec, ["spec"]);
  return warnings;
}

interface Word {
  text: string;
  path: Path;
}

function wordsOf(list: Json | undefined, path: Path): Word[] {
  if (!Array.isArray(list)) return [];
  return list.flatMap((text, index) => (typeof text === "string" ? [{ text, path: [...path, index] }] : []));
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
