import { afterEach, expect, test, vi } from "vitest";
import { parseJson, stringifyJson, type JsonObject } from "../../src/spec/json.js";
import { evaluateCel } from "../../src/spec/render.js";

const scope = parseJson(`{
  "big": 9223372036854775807, "whole": 3.0, "accuracy": 0.5, "mixed": ["a", 1], "emoji": "😀a😀b",
  "odd": {"constructor": 1, "__proto__": 2}
}`) as JsonObject;
const evaluate = (source: string) => stringifyJson(evaluateCel(source, scope));

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["big - 1", "9223372036854775806"],
  ["[whole, whole / 2, 7 / 2, accuracy * 100, 1 - accuracy, 5u]", "[3.0,1.5,3,50.0,0.5,5]"],
  ["mixed + [null]", '["a",1,null]'],
  ["[odd.constructor, odd['__proto__'], has(odd.toString)]", "[1,2,false]"],
  ["{'constructor': 1, '__proto__': odd}", '{"constructor":1,"__proto__":{"constructor":1,"__proto__":2}}'],
  ["[odd.?a, odd.?a.orValue(1), mixed[?5].hasValue()]", "[null,1,false]"],
  ["[1, 2, 3].filter(n, n > 1).map(n, string(n)).join('-')", '"2-3"'],
  ["'a.a'.replace('a', '$&')", '"$&.$&"'],
  ["[emoji.substring(1, 3), emoji.indexOf('b'), emoji.lastIndexOf('😀'), emoji.split('')[0]]", '["a😀",3,2,"😀"]'],
  ["['ABC'.matches('(?i)b'), 'abc'.matches('^b')]", "[true,false]"],
  [`'${"a".repeat(100)}!'.matches('^(a+)+$')`, "false"],
  ["bytes('{\"n\": 9007199254740993}').json().n + 1", "9007199254740994"],
  ["string(timestamp('2030-01-01T01:00:00.123456789+01:00') + duration('1h'))", '"2030-01-01T01:00:00.123Z"'],
  ["[duration('1m30s'), int(timestamp(5)), timestamp(0)]", '["90s",5,"1970-01-01T00:00:00Z"]'],
])("%s", (source, result) => expect(evaluate(source)).toBe(result));

test.each([
  ["big + 1", "overflow"],
  ["int(1e30)", "does not fit in an int"],
  ["int('')", "not a whole number"],
  ["99999999999999999999", "does not fit in 64 bits"],
  ["1.0 / 0.0", "JSON cannot hold"],
  ["b'a'", "JSON cannot hold bytes"],
  ["int", "not a JSON value"],
  ["{dyn([1]): 1}", "a map's key must be"],
  ["'a'.matches('(?=a)')", "regexp"],
  ["timestamp('2030-01-01T12:00:00.0')", "is not a time"],
  ["timestamp('2030-02-30T12:00:00Z')", "is not a time"],
  [`duration('${"1".repeat(9000)}')`, "is not a duration"],
  [`[1]${".map(a, [[[a]]])".repeat(30)}`, "nested more than 64"],
  [`${"(".repeat(100)}1${")".repeat(100)}`, "maxDepth"],
  [`1${"+1".repeat(4000)}`, "maxAstNodes"],
  [`'${"a".repeat(10_000)}'`, "at most 10000 characters"],
])("fails: %#", (source, message) => expect(() => evaluate(source)).toThrow(message));

test.each(["UTC", "America/New_York", "Pacific/Chatham"])("times read the same on a host in %s", (zone) => {
  vi.stubEnv("TZ", zone);
  // 02:30 on this day does not exist in New York.
  const fields = "[t.getHours(), t.getHours('Europe/Berlin'), t.getDate('-08:00'), t.getDayOfYear(), t.getDayOfWeek()]";
  expect(evaluate(`cel.bind(t, timestamp('2030-03-10T01:30:00Z'), ${fields})`)).toBe("[1,2,9,68,0]");
  expect(evaluate("timestamp('2030-07-01T00:00:00Z').getDayOfYear()")).toBe("181");
});

const large = { xs: Array.from({ length: 100_000 }, (_, at) => at), text: "a".repeat(250_000) };

test.each([
  "xs.map(a, xs.map(b, a * b))",
  "xs.all(a, xs.all(b, a.missing)) || true",
  "xs.all(a, xs.all(b, !xs[?-1].hasValue()))",
  "xs.exists(a, -1 in xs)",
  "xs.map(a, xs + xs).size()",
  "xs.map(a, text + text).size()",
  "xs.map(a, '').join(text)",
  "text.replace('a', text)",
  "text.contains(text.substring(200000) + 'b' + text.substring(200000))",
  "xs.map(a, 'a'.matches('x{1000}' + string(a)))",
  "xs.map(a, timestamp(a).getHours('Asia/Tokyo'))",
  `[[1]]${".map(a, [a, a])".repeat(40)} == [[1]]${".map(a, [a, a])".repeat(40)}`,
])("is too costly: %#", (source) => {
  expect(() => evaluateCel(source, large)).toThrow("more than 5000000 steps");
  expect(evaluateCel("xs.size()", large)).toBe(100_000);
});

test("a type that doubles at each step is checked at once", () => {
  expect(evaluate(`true || [1]${".map(a, {a: a})".repeat(40)}.size() == 1`)).toBe("true");
});

test("a result that repeats a large value is too large", () => {
  expect(() => evaluateCel("xs.map(a, text)", large)).toThrow("larger than 64 MiB");
});

test("a large value is converted once, whatever holds it, and passes through as itself", () => {
  let reads = 0;
  const xs = new Proxy(large.xs, { get: (target, key) => (reads++, Reflect.get(target, key)) });
  evaluateCel("inputs.xs[0]", { inputs: { xs } });
  reads = 0;
  expect(evaluateCel("inputs.xs[index]", { inputs: { xs }, index: 7 })).toBe(7);
  expect(evaluateCel("inputs.xs", { inputs: { xs } }) === xs).toBe(true);
  expect(reads).toBe(0);
});
