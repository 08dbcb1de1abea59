import { Problem, quote } from "../../spec/problem.js";
import {
  ComparisonExpression_Operator as Operator,
  ConjunctionExpression_LogicalOperator as Logic,
  type BooleanExpression,
  type Operand,
} from "../idl/core/condition_pb.js";
import type { Binding } from "../idl/core/literals_pb.js";
import { fromPrimitive, fromScalar } from "../values/from-literal.js";
import { mayHold, withoutNone, type FlyteType } from "../values/types.js";
import { celOf, valueOf, type Scope, type Value } from "./bindings.js";

const OPERATORS = {
  [Operator.EQ]: "==",
  [Operator.NEQ]: "!=",
  [Operator.GT]: ">",
  [Operator.GTE]: ">=",
  [Operator.LT]: "<",
  [Operator.LTE]: "<=",
};

/** In JSON these are text, or may be, so CEL must read them before it compares them. */
const READERS = { float: "double", datetime: "timestamp", duration: "duration" } as const;

const CONSTANT_TYPES: Record<string, FlyteType> = { floatValue: "float", datetime: "datetime", duration: "duration" };

const WITH_PARTS = ["list", "map", "dict", "struct"];

/** `variables` are the inputs of the conditional's node. */
export function conditionOf(condition: BooleanExpression | undefined, variables: Binding[], scope: Scope): string {
  const expr = condition?.expr;
  if (expr?.case === "conjunction") {
    const { leftExpression, rightExpression, operator } = expr.value;
    const sides = [leftExpression, rightExpression].map((side) => conditionOf(side, variables, scope));
    return `(${sides.join(operator === Logic.OR ? " || " : " && ")})`;
  }
  if (expr?.case !== "comparison") throw new Problem("a conditional has a case with no condition");
  const { leftValue, rightValue, operator } = expr.value;
  const sides = [leftValue, rightValue].map((side) => operandOf(side, variables, scope));
  const [, reader] =
    Object.entries(READERS).find(([name]) => sides.some(({ type }) => type && withoutNone(type) === name)) ?? [];
  const read = ({ cel, type }: Value): string => {
    if (!reader || sides.some((side) => side.cel === "null")) return `dyn(${cel})`;
    return type && withoutNone(type) !== type
      ? `(${cel} == null ? dyn(null) : dyn(${reader}(${cel})))`
      : `${reader}(${cel})`;
  };
  return sides.map(read).join(` ${OPERATORS[operator]} `);
}

/**
 * flytekit packages `a.x` and `a.y` as one variable, with the path of whichever came first. So where a variable that has
 * parts is read twice, nothing says which part the second reading meant.
 */
export function ambiguousVariable(
  conditions: (BooleanExpression | undefined)[],
  variables: Binding[],
  scope: Scope,
): string | undefined {
  const read = conditions.flatMap(variablesIn);
  return variables.find(({ var: name, binding }) => {
    if (binding?.value.case !== "promise" || read.indexOf(name) === read.lastIndexOf(name)) return false;
    const { type } = valueOf(binding, scope);
    return binding.value.value.attrPath.length > 0 || (type !== undefined && mayHold(type, WITH_PARTS));
  })?.var;
}

function variablesIn(condition: BooleanExpression | undefined): string[] {
  const expr = condition?.expr;
  if (expr?.case === "conjunction") return [expr.value.leftExpression, expr.value.rightExpression].flatMap(variablesIn);
  return [expr?.value?.leftValue, expr?.value?.rightValue].flatMap((side) =>
    side?.val.case === "var" ? [side.val.value] : [],
  );
}

function operandOf(operand: Operand | undefined, variables: Binding[], scope: Scope): Value {
  const given = operand?.val;
  if (given?.case === "var") {
    const variable = variables.find((each) => each.var === given.value);
    if (!variable) throw new Problem(`a conditional reads ${quote(given.value)}, which is not among its inputs`);
    return valueOf(variable.binding, scope);
  }
  if (given?.case === "primitive")
    return { cel: celOf(fromPrimitive(given.value)), type: CONSTANT_TYPES[given.value.value.case ?? ""] };
  if (given?.case === "scalar") return { cel: celOf(fromScalar(given.value, undefined, scope.relocate)) };
  throw new Problem("a conditional compares with nothing");
}
