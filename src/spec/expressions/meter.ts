import type { ASTNode } from "@marcbachmann/cel-js";
import { spend, spendOnBytes } from "./budget.js";
import { CORRECTIONS } from "./functions.js";
import { childrenOf } from "./syntax.js";
import { sizeOf } from "./values.js";

/*
 * The library has no cost limit and no way to replace a built-in function, so this file wraps the nodes of a checked
 * syntax tree. It alone knows their internals, which is why the library's version is pinned.
 */

interface Evaluator {
  run(node: ASTNode, context: unknown): unknown;
}

type Evaluate<Node = unknown> = (evaluator: Evaluator, node: Node, context: unknown) => unknown;

interface Internals {
  meta: { evaluate: Evaluate; alternate?: ASTNode; macro?: { evaluate: Evaluate } };
  evaluate: Evaluate;
  /** Applies a call to its evaluated arguments, or an operator to its two operands. */
  handle?: (first: unknown, ...rest: unknown[]) => unknown;
}

/** `all`, `exists`, `&&` and `||` carry on after an error, and making one takes far longer than a step. */
const ERROR_STEPS = 200;
const COMPARISONS = new Set(["==", "!=", "<", "<=", ">", ">="]);

export function meter(node: ASTNode): void {
  childrenOf(node).forEach(meter);
  const internals = node as unknown as Internals;
  meterOperands(node, internals);
  const evaluate = evaluatorOf(node, internals);
  const errorSteps = ERROR_STEPS + node.input.length / 10;
  internals.evaluate = (evaluator, self, context) => {
    spend(1);
    try {
      return evaluate(evaluator, self, context);
    } catch (error) {
      spend(errorSteps);
      throw error;
    }
  };
}

function evaluatorOf(node: ASTNode, { meta: { alternate, macro, evaluate } }: Internals): Evaluate {
  if (alternate) return (evaluator, _, context) => evaluator.run(alternate, context);
  if (macro) return (evaluator, _, context) => macro.evaluate(evaluator, macro, context);
  if (node.op !== "map") return evaluate;
  // The library's own map literal drops a key named `constructor`.
  return (evaluator, _, context) =>
    new Map(node.args.map(([key, value]) => [mapKey(evaluator.run(key, context)), evaluator.run(value, context)]));
}

function mapKey(key: unknown): unknown {
  if (typeof key === "object" || typeof key === "number")
    throw new Error("a map's key must be a string, an int or a bool");
  return key;
}

function meterOperands(node: ASTNode, internals: Internals): void {
  const { handle } = internals;
  if (!handle) return;
  if (node.op === "call" || node.op === "rcall") {
    const [name] = node.args;
    const correction = CORRECTIONS.get(name);
    internals.handle = (args, ...rest) => {
      // Only `join` looks inside a list or map.
      for (const each of args as unknown[]) spendOnBytes(name === "join" ? sizeOf(each) : textSize(each));
      return correction ? correction(args as unknown[], (given) => handle(given, ...rest)) : handle(args, ...rest);
    };
    return;
  }
  const bytesRead = bytesReadBy(node.op);
  if (!bytesRead) return;
  internals.handle = (left, right, ...rest) => {
    spendOnBytes(bytesRead(left, right));
    return handle(left, right, ...rest);
  };
}

function bytesReadBy(operator: string): ((left: unknown, right: unknown) => number) | undefined {
  if (COMPARISONS.has(operator)) return (left, right) => Math.min(sizeOf(left), sizeOf(right));
  if (operator === "in") return (left, right) => sizeOf(right instanceof Map ? left : right);
  if (operator === "+") return (left, right) => copySize(left) + copySize(right);
  return undefined;
}

function textSize(value: unknown): number {
  return typeof value === "string" || value instanceof Uint8Array ? value.length : 0;
}

function copySize(value: unknown): number {
  return Array.isArray(value) ? 4 * value.length : textSize(value);
}
