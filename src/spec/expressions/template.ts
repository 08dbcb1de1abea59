import { isJsonObject, type Json } from "../json.js";
import { Problem, type Path } from "../problem.js";

export const OPENING = "${{";

/** Text around expressions: there is one more literal than there are sources. */
export interface TemplateParts {
  literals: string[];
  sources: string[];
}

export function splitTemplate(text: string): TemplateParts {
  const parts: TemplateParts = { literals: [], sources: [] };
  let from = 0;
  for (let start = text.indexOf(OPENING); start >= 0; start = text.indexOf(OPENING, from)) {
    const end = closingBraces(text, start + OPENING.length);
    parts.literals.push(text.slice(from, start));
    parts.sources.push(text.slice(start + OPENING.length, end).trim());
    from = end + 2;
  }
  parts.literals.push(text.slice(from));
  return parts;
}

/** The source, if the text is one expression and no more. A YAML block ends in a line break, so `padded` allows space. */
export function wholeExpression({ literals, sources }: TemplateParts, padded: boolean): string | undefined {
  return sources.length === 1 && literals.every((each) => (padded ? each.trim() : each) === "")
    ? sources[0]
    : undefined;
}

function closingBraces(text: string, from: number): number {
  let depth = 0;
  let inComment = false;
  for (let at = from; at < text.length; at++) {
    const character = text[at];
    if (depth === 0 && text.startsWith("}}", at)) return at;
    if (inComment) inComment = character !== "\n";
    else if (character === "/") inComment = text[at + 1] === "/";
    else if (character === '"' || character === "'") at = endOfString(text, at);
    else if (character === "{") depth++;
    else if (character === "}" && depth > 0) depth--;
  }
  throw new Problem(
    "an expression has no closing }}, or a quote or brace in it is not closed; a literal ${{ is written ${{ '${{' }}",
  );
}

/** The position of the last character of the CEL string that opens at `start`. */
function endOfString(text: string, start: number): number {
  const triple = text[start]!.repeat(3);
  const delimiter = text.startsWith(triple, start) ? triple : text[start]!;
  for (let at = start + delimiter.length; at < text.length; at++) {
    if (text.startsWith(delimiter, at)) return at + delimiter.length - 1;
    if (text[at] === "\\") at++;
  }
  return text.length;
}

export function containsExpression(value: unknown): boolean {
  if (typeof value === "string") return value.includes(OPENING);
  if (Array.isArray(value)) return value.some(containsExpression);
  if (isJsonObject(value)) for (const key in value) if (containsExpression(value[key])) return true;
  return false;
}

/** Calls `visit` for each text that holds an expression. The path is valid only during the call. */
export function eachTemplate(
  value: unknown,
  visit: (text: string, path: Path) => void,
  path: (string | number)[] = [],
): void {
  if (typeof value === "string" && value.includes(OPENING)) visit(value, path);
  const entries = Array.isArray(value) ? value.entries() : isJsonObject(value) ? Object.entries(value) : [];
  for (const [step, each] of entries) {
    path.push(step);
    eachTemplate(each, visit, path);
    path.pop();
  }
}

/** Escapes every `${{`, so that the value stays data in a document. Keys are never evaluated, and stay as they are. */
export function asLiteral(value: Json): Json {
  if (typeof value === "string") return value.replaceAll(OPENING, () => "${{ '${{' }}");
  if (Array.isArray(value)) return value.map(asLiteral);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, asLiteral(each)]));
}
