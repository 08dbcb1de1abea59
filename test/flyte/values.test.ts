import { readFileSync } from "node:fs";
import { fromBinary } from "@bufbuild/protobuf";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { LiteralMapSchema } from "../../src/flyte/idl/core/literals_pb.js";
import { readPackage } from "../../src/flyte/package.js";
import { packableOf, plainOf } from "../../src/flyte/values/dicts.js";
import { fromLiteral, fromLiterals } from "../../src/flyte/values/from-literal.js";
import { readGiven } from "../../src/flyte/values/given.js";
import { Extension, pack, unpack, type Packable } from "../../src/flyte/values/msgpack.js";
import { inPlace, toLiteral } from "../../src/flyte/values/to-literal.js";
import { typesOf, type FlyteType } from "../../src/flyte/values/types.js";
import { fromFloat, fromInteger, parseJson, stringifyJson, WholeFloat } from "../../src/spec/json.js";
import { recorded } from "../support/flytekit.js";

const { library } = await readPackage(recorded("guide.tgz"));
const throughLog = (value: unknown) => parseJson(stringifyJson(value));

function outputsOf(task: string) {
  const { literals } = fromBinary(LiteralMapSchema, readFileSync(recorded(`${task}.pb`)));
  const types = typesOf(library.tasks.get(`guide.data_types.${task}`)!.interface!.outputs);
  return { literals, types, values: throughLog(fromLiterals(literals, (name) => types[name], inPlace)) as any };
}

test.each(["place", "stretch", "mix"])("what flytekit wrote for %s comes back from JSON as it was", (task) => {
  const { literals, types, values } = outputsOf(task);
  // Buffers and plain byte arrays are the same to protobuf.
  const comparable = (value: unknown): unknown =>
    value instanceof Uint8Array
      ? Buffer.from(value).toString("hex")
      : typeof value === "object" && value !== null
        ? Object.fromEntries(Object.entries(value).map(([key, each]) => [key, comparable(each)]))
        : value;
  for (const [name, literal] of Object.entries(literals))
    expect(comparable(toLiteral(values[name], types[name]!, inPlace)), name).toEqual(comparable(literal));
});

test("values are plain JSON, with more only where that would lose something", () => {
  expect(outputsOf("stretch").values).toMatchObject({
    big: 9007199254740993n,
    floats: [0.1, new WholeFloat(2), new WholeFloat(-0), new WholeFloat(1e300), "NaN", "-Infinity"],
    when: "2030-01-31T12:00:01.500123Z",
    span: "-1.500s",
    loose: { nan: "NaN", text: "NaN", raw: "AP8=", $flyte: expect.any(String) },
  });
  const { o0: order } = outputsOf("place").values;
  expect(order.bean).toStrictEqual({ origin: "Peru", roast: "dark", grams: new WholeFloat(18) });
  expect([Object.keys(order).includes("$flyte"), Object.keys(order.shots)]).toEqual([false, ["1", "2", "$flyte"]]);
  expect(stringifyJson(outputsOf("mix").values.o0)).toBe(
    '[1,1.0,"one",{"$variant":"str","value":"2030-01-01T00:00:00Z"},"2030-01-01T00:00:00Z",{"$variant":"str","value":"NaN"},"NaN",[1],null]',
  );
});

const { packable } = fc.letrec<{ packable: Packable }>((tie) => ({
  packable: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      fc.constantFrom(null, true, false, "NaN", new Extension(Buffer.from([0xd4, 1, 2]))),
      fc.bigInt(-(2n ** 63n), 2n ** 64n - 1n).map(fromInteger),
      fc.integer({ min: -70_000, max: 70_000 }),
      fc.double().map(fromFloat),
      fc.string({ unit: "grapheme", maxLength: 40 }),
      fc.uint8Array(),
    ),
    fc.array(tie("packable"), { maxLength: 17 }),
    fc
      .array(fc.tuple(fc.oneof(fc.constantFrom("a", "2", "1", "__proto__", "$flyte"), fc.nat(3)), tie("packable")))
      .map((entries) => new Map(entries)),
  ),
}));

test("any dict keeps its bytes through JSON", async () => {
  const property = fc.property(packable, (value) => {
    const bytes = pack(new Map([["value", value]]));
    expect(pack(packableOf(throughLog(plainOf(unpack(bytes))))).toString("hex")).toBe(bytes.toString("hex"));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([
  [127, "7f"],
  [128, "cc80"],
  [65_536, "ce00010000"],
  [-32, "e0"],
  [-33, "d0df"],
  [-129, "d1ff7f"],
  [2n ** 64n - 1n, "cfffffffffffffffff"],
  [new WholeFloat(3), "cb4008000000000000"],
  ["x".repeat(32), `d920${"78".repeat(32)}`],
  [new Array(16).fill(0), `dc0010${"00".repeat(16)}`],
])("%s is packed in its shortest form", (value, hex) => {
  expect([pack(value).toString("hex"), unpack(Buffer.from(hex, "hex"))]).toEqual([hex, value]);
});

test("MessagePack that lies about its size, or nests without end, is refused", () => {
  expect(() => unpack(Buffer.from("ddffffffff00", "hex"))).toThrow("cut short");
  expect(() => unpack(Buffer.alloc(100_000, 0x91))).toThrow("nested more than");
});

test("an edited entry counts over the exact bytes", () => {
  const plain = plainOf(new Map([[1, "a"]])) as any;
  expect([packableOf(plain), packableOf({ ...plain, 1: "b" })]).toEqual([new Map([[1, "a"]]), new Map([["1", "b"]])]);
});

test("a file keeps its metadata, and a pickled dict stays one", () => {
  const cases: [any, FlyteType][] = [
    [{ path: "s3://b/k", metadata: { a: "b" } }, { file: "" }],
    [{ pickle_file: "s3://b/k", $flyte: true }, "dict"],
    [{ a: [1, "b", null] }, "struct"],
    ["AAE=", "binary"],
    ["s3://b/k", "schema"],
  ];
  for (const [value, type] of cases) expect(fromLiteral(toLiteral(value, type, inPlace), type, inPlace)).toEqual(value);
});

const optional = (type: FlyteType): FlyteType => ({
  union: [
    ["it", type],
    ["none", "none"],
  ],
});
const either: FlyteType = {
  union: [
    ["str", "str"],
    ["int", "int"],
    ["FlyteFilePath", { file: "" }],
  ],
};
const { bean } = typesOf(library.workflows.get("guide.data_types.coffee")!.interface!.inputs, true);
const { report } = typesOf(library.tasks.get("guide.data_types.conclude")!.interface!.inputs, true);
const given = (text: string, type: FlyteType) => readGiven(text, type, (place, kind) => `sortie://${kind}/${place}`);

test.each<[string, FlyteType, string]>([
  ["1.10", "str", '"1.10"'],
  ["null", "str", '"null"'],
  ["null", optional("str"), "null"],
  ["007", optional("str"), '"007"'],
  ["3", "float", "3.0"],
  ["-Infinity", "float", '"-Infinity"'],
  ["True", "bool", "true"],
  ["9007199254740993", "int", "9007199254740993"],
  ["2030-01-31", "datetime", '"2030-01-31T00:00:00Z"'],
  ["2030-01-31 12:00+02:00", "datetime", '"2030-01-31T10:00:00Z"'],
  ["1h30m", "duration", '"5400s"'],
  ['{"a": [1]}', { map: { list: "float" } }, '{"a":[1.0]}'],
  ['["a.csv"]', { list: { file: "csv" } }, '["sortie://file/a.csv"]'],
  ["rows", { dataset: "parquet" }, '{"uri":"sortie://any/rows","file_format":"parquet"}'],
  ["5", either, "5"],
  ['"5"', either, '"5"'],
  ["five", either, '"five"'],
  ['{"origin": "x", "roast": "dark"}', bean!, '{"grams":18.0,"origin":"x","roast":"dark"}'],
  [
    '{"summary": "a", "parts": {"path": "b"}}',
    report!,
    '{"summary":{"path":"sortie://file/a"},"parts":{"path":"sortie://directory/b"}}',
  ],
])("--input %s, as %j, is %s", (text, type, json) => {
  expect(stringifyJson(given(text, type))).toBe(json);
});

test.each<[string, FlyteType, RegExp]>([
  ["five", "int", /whole number.*not the text "five"/],
  ["5.0", "int", /whole number/],
  ["9223372036854775808", "int", /64 bits/],
  ["yes", "bool", /true or false/],
  ["2030-02-30", "datetime", /a time such as/],
  ["soon", "duration", /a duration such as/],
  ["[1,", { list: "int" }, /is not JSON/],
  ["1,2", { list: "int" }, /a JSON list/],
  ["[1.5]", either, /of the type str \| int \| file/],
  ['{"origin": "x"}', bean!, /needs the field "roast"/],
  ['{"origin": "x", "roast": "dark", "gram": 1}', bean!, /did you mean "grams"/],
  ['{"origin": "x", "roast": "burnt"}', bean!, /must be "light" or "dark"/],
])("--input %s is refused as %j", (text, type, message) => {
  expect(() => given(text, type)).toThrow(message);
});
