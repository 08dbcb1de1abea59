import type { ASTNode, Optional } from "@marcbachmann/cel-js";
import { spend, spendOnBytes } from "./budget.js";
import { CORRECTIONS } from "./corrections.js";
import { childrenOf } from "./syntax.js";
import { sizeOf } from "./values.js";

/*
 * The library has no cost limit and no way to replace a built-in function, so this file wraps the nodes of a
 * syntax tree. It alone knows their internals, which is why the library's version is pinned.
 */

interface Evaluator {
  run(node: ASTNode, context: unknown): unknown;
  debugType: unknown;
  debugTypeDeep: unknown;
}

type Evaluate<Node = unknown> = (evaluator: Evaluator, node: Node, context: unknown) => unknown;

interface Type {
  name: string;
}

interface Internals {
  meta: { evaluate: Evaluate; alternate?: ASTNode; macro?: { evaluate: Evaluate } };
  check: (checker: { dynType: Type }, node: unknown, context: unknown) => Type;
  evaluate: Evaluate;
  /** Applies a call to its evaluated arguments, or an operator to its two operands. */
  handle?: (first: unknown, ...rest: unknown[]) => unknown;
}

const COMPARISONS = new Set(["==", "!=", "<", "<=", ">", ">="]);

const LONGEST_TYPE = 32;

/** Before the check. The library keeps every type that it meets for good, and a type's name can double at each step. */
export function boundTypes(node: ASTNode): void {
  childrenOf(node).forEach(boundTypes);
  const internals = node as unknown as Internals;
  const check = internals.check.bind(node);
  internals.check = (checker, self, context) => {
    const type = check(checker, self, context);
    return type.name.length > LONGEST_TYPE ? checker.dynType : type;
  };
}

/** After the check. */
export function meter(node: ASTNode): void {
  childrenOf(node).forEach(meter);
  const internals = node as unknown as Internals;
  meterOperands(node, internals);
  const evaluate = evaluatorOf(node, internals);
  internals.evaluate = (evaluator, self, context) => {
    spend(1);
    evaluator.debugTypeDeep = evaluator.debugType; // Or it would keep a type for every shape of data, too.
    try {
      return evaluate(evaluator, self, context);
    } catch (error) {
      spendOnError(node);
      throw error;
    }
  };
}

/** `all`, `exists`, `&&` and `||` carry on after an error, and making one takes far longer than a step. */
function spendOnError(node: ASTNode): void {
  spend(200 + node.input.length / 10);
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
  if (node.op === "[?]") {
    internals.handle = (target, ...rest) => {
      const found = handle(target, ...rest) as Optional;
      // The library learns that an index is out of range by catching its own error.
      if (!found.hasValue() && !(target instanceof Map)) spendOnError(node);
      return found;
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
