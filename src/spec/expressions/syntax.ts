import type { ASTNode } from "@marcbachmann/cel-js";
import { environment } from "./environment.js";

/** CEL reserves the word, so it goes by the name that Kubernetes gives it. */
const NAMESPACE = "__namespace__";
const STRING_OR_NAMESPACE = /"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?<![\w.?])namespace\b/g;

export function escapeReserved(source: string): string {
  return source.includes("namespace")
    ? source.replace(STRING_OR_NAMESPACE, (match) => (match === "namespace" ? NAMESPACE : match))
    : source;
}

export function celNameOf(variable: string): string {
  return variable === "namespace" ? NAMESPACE : variable;
}

export function childrenOf(node: ASTNode): ASTNode[] {
  switch (node.op) {
    case "value":
    case "id":
      return [];
    case ".":
    case ".?":
      return [node.args[0]];
    case "!_":
    case "-_":
      return [node.args];
    case "call":
      return node.args[1];
    case "rcall":
      return [node.args[1], ...node.args[2]];
    case "map":
      return node.args.flat();
    default:
      return node.args;
  }
}

/** The macros whose first argument names a variable of their own. */
const BINDERS = new Set(["all", "exists", "exists_one", "map", "filter", "bind"]);

/**
 * The variables that an expression reads, each with the fields that it is sure to select: `inputs.a.b` gives all three
 * names. A field that `has()` asks about, anywhere in the expression, may be absent and is left off.
 */
export function referencesIn(root: ASTNode): string[][] {
  const references: string[][] = [];
  const asked = new Set<string>();

  function visit(node: ASTNode, bound: string[]): void {
    const path = selection(node);
    if (path) {
      if (!bound.includes(path[0]!) && !environment.hasVariable(path[0]!)) references.push(path);
      return;
    }
    if (node.op === "call" && node.args[0] === "has" && node.args[1][0]) asked.add(String(selection(node.args[1][0])));
    const children = childrenOf(node);
    const [, variable] = children;
    if (node.op !== "rcall" || !BINDERS.has(node.args[0]) || variable?.op !== "id") {
      return children.forEach((child) => visit(child, bound));
    }
    const firstInScope = node.args[0] === "bind" ? 3 : 2;
    const inner = [...bound, selection(variable)![0]!];
    children.forEach((child, at) => at !== 1 && visit(child, at < firstInScope ? bound : inner));
  }

  visit(root, []);
  if (asked.size === 0) return references;
  return references.map((path) => {
    const end = path.findIndex((_, at) => asked.has(String(path.slice(0, at + 1))));
    return end > 0 ? path.slice(0, end) : path;
  });
}

function selection(node: ASTNode): string[] | undefined {
  if (node.op === "id") return [node.args === NAMESPACE ? "namespace" : node.args];
  if (node.op !== "." && node.op !== "[]") return undefined;
  const [target, key] = node.args;
  const name = typeof key === "string" ? key : key.op === "value" ? key.args : undefined;
  const path = typeof name === "string" ? selection(target) : undefined;
  path?.push(name as string);
  return path;
}
