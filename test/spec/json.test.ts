import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import {
  canonicalJson,
  exceedsDepth,
  fromFloat,
  fromInteger,
  parseJson,
  stringifyJson,
  WholeFloat,
} from "../../src/spec/json.js";

const key = fc.oneof(fc.string(), fc.constantFrom("__proto__", "constructor", "isLosslessNumber", "toJSON", "7"));
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom(null, true, false, '3.0 \\" 1e21', "\\", ":1.0,"),
    fc.string({ unit: "binary" }),
    fc.bigInt(-(2n ** 63n), 2n ** 64n - 1n).map(fromInteger),
    fc.integer(),
    fc.double({ noNaN: true, noDefaultInfinity: true }).map(fromFloat),
    fc.array(tie("json"), { maxLength: 4 }),
    fc.array(fc.tuple(key, tie("json")), { maxLength: 4 }).map(Object.fromEntries),
  ),
}));

test("every value survives a round trip, however it is written", async () => {
  const property = fc.property(json, (value) => {
    for (const text of [stringifyJson(value), stringifyJson(value, 2), canonicalJson(value)]) {
      expect(parseJson(text)).toEqual(value);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("exactly what the native parser refuses is refused", async () => {
  const accepts = (parse: (text: string) => unknown, text: string) => {
    try {
      return parse(text) !== undefined;
    } catch {
      return false;
    }
  };
  const piece = fc.constantFrom("1.0", "0", "-", ".", "2", "e", ",", '"', "\\", " ", "9007199254740993");
  const property = fc.property(fc.array(piece, { maxLength: 5 }), (pieces) => {
    const text = `[${pieces.join("")}]`;
    fc.pre(!/e-?\d{3}/.test(text));
    expect(accepts(parseJson, text)).toBe(accepts(JSON.parse, text));
  });
  await fc.assert(property, { seed: 1, numRuns: 5000 });
});

test.each([
  ["3.0", new WholeFloat(3), "3.0"],
  ["1e21", new WholeFloat(1e21), "1e+21"],
  ["1E2", new WholeFloat(100), "100.0"],
  ["-0.0", new WholeFloat(-0), "-0.0"],
  ["0.99999999999999999999", new WholeFloat(1), "1.0"],
  ["9007199254740991", 9007199254740991, "9007199254740991"],
  ["9007199254740992", 9007199254740992n, "9007199254740992"],
  ["-9223372036854775808", -(2n ** 63n), "-9223372036854775808"],
])("%s keeps its type and value", (text, value, written) => {
  expect(parseJson(text)).toStrictEqual(value);
  expect(stringifyJson(value)).toBe(written);
});

test("__proto__ is an ordinary key", () => {
  const text = '{"__proto__":{"a":1.0},"b":{"__proto__":2.0}}';
  expect(Object.getPrototypeOf(parseJson(text))).toBe(Object.prototype);
  expect(stringifyJson(parseJson(text))).toBe(text);
});

test("the exact writer lays a value out as the native one does", () => {
  const value = { gone: undefined, list: [undefined, [], {}, { a: 0.5 }], at: new Date(0) };
  for (const indent of [undefined, 2]) {
    expect(stringifyJson({ ...value, n: 7n }, indent)).toBe(JSON.stringify({ ...value, n: 7 }, null, indent));
  }
});

test("canonical JSON sorts keys at every level, those that look like numbers too", () => {
  expect(canonicalJson({ b: [{ z: 1, a: 2 }], 10: 0, 9: 0, a: undefined })).toBe('{"10":0,"9":0,"b":[{"a":2,"z":1}]}');
});

test("numbers that JSON cannot hold are errors", () => {
  expect(() => stringifyJson({ a: [NaN] })).toThrow("JSON has no number NaN");
  expect(() => canonicalJson(-Infinity)).toThrow("JSON has no number -Infinity");
  expect(() => parseJson("[1e999]")).toThrow("out of range");
  expect(() => parseJson("9".repeat(1_000_000))).toThrow("out of range");
});

test("a syntax error has the position in the text as given", () => {
  expect(() => parseJson('{"a":1.0 x}')).toThrow("position 9");
});

test("deep nesting is an ordinary error", () => {
  const nested = (levels: number) => "[".repeat(levels) + "1.0" + "]".repeat(levels);
  expect(() => parseJson(nested(100_000))).toThrow(SyntaxError);
  expect(() => parseJson(nested(65), 64)).toThrow("nested more than 64 levels deep");
  expect(exceedsDepth(parseJson(nested(64), 64), 64)).toBe(false);
  expect(exceedsDepth(JSON.parse(nested(65)), 64)).toBe(true);
  expect(() => stringifyJson(JSON.parse(nested(100_000)))).toThrow("levels deep");
  const cycle: unknown[] = [];
  cycle.push(cycle, cycle);
  expect(() => stringifyJson(cycle)).toThrow("levels deep");
});

test("a whole float from another copy of the package is written as one", async () => {
  vi.resetModules();
  const other = await import("../../src/spec/json.js");
  expect(other.parseJson).not.toBe(parseJson);
  expect(stringifyJson(other.parseJson('{"score":1.0}'))).toBe('{"score":1.0}');
});
