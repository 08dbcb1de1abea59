import { Environment } from "@marcbachmann/cel-js";
import { spend, spendOnBytes } from "./budget.js";
import { timeAsText } from "./values.js";

const SYNC = { async: false };
const TIMESTAMP = "google.protobuf.Timestamp";

/** Every name is allowed here. `check.ts` knows which of them a field can see. */
export const environment = new Environment({
  unlistedVariablesAreDyn: true,
  homogeneousAggregateLiterals: false,
  enableOptionalTypes: true,
  limits: { maxAstNodes: 2000, maxDepth: 64 },
})
  .registerFunction(`string(${TIMESTAMP}): string`, timeAsText, SYNC)
  .registerFunction("string(google.protobuf.Duration): string", timeAsText, SYNC)
  .registerFunction(`int(${TIMESTAMP}): int`, (time: Date) => BigInt(Math.floor(time.getTime() / 1000)), SYNC)
  .registerFunction("string.replace(string, string): string", replace, SYNC)
  .registerFunction("omit(dyn, string): dyn", omit, SYNC);

// JSON does not say whether an accuracy of 1 is an int or a double, so arithmetic takes any mix of the two.
const ARITHMETIC: Record<string, (left: number, right: number) => number> = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => left / right,
};
for (const [operator, apply] of Object.entries(ARITHMETIC)) {
  const mixed = (left: number | bigint, right: number | bigint): number => apply(Number(left), Number(right));
  environment.registerOperator(`int ${operator} double: double`, mixed);
  environment.registerOperator(`double ${operator} int: double`, mixed);
}

function replace(text: string, from: string, to: string): string {
  const parts = from === "" ? ["", ...Array.from(text), ""] : text.split(from);
  spendOnBytes(parts.length * (to.length + 2));
  return parts.join(to);
}

function omit(value: unknown, key: string): unknown {
  if (Array.isArray(value)) {
    spendOnBytes(4 * value.length);
    return value.map((each) => omit(each, key));
  }
  if (!(value instanceof Map)) return value;
  spend(value.size);
  return new Map([...value].flatMap(([name, each]) => (name === key ? [] : [[name, omit(each, key)]])));
}
