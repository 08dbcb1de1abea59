import { expect, test } from "vitest";
import { settingsOf, typedValue } from "../../src/cli/assignments.js";
import { parseItems } from "../../src/cli/documents.js";
import { time } from "../../src/cli/values.js";
import { recoveryOf } from "../../src/client/recovery.js";
import type { Summary } from "../../src/spec/summary.js";
import { task } from "../support/cli.js";

const old = { name: "job", uid: "u1", phase: "Failed" } as Summary;
const document = task("job", "true", { timeout: "1m", env: { A: "a" } });
const recovered = (...set: [string, string][]) => recoveryOf(old, document, settingsOf(set));

test.each([
  ["items", "a\r\n\r\n b \r\n\r\n \n", ["a", "", " b "]],
  ["items", "a\rb\r", ["a", "b"]],
  ["items", "", []],
  ["items", ' [1, "two", 9007199254740993]\n', [1, "two", 9007199254740993n]],
  ["items.txt", "[a] one\n007", ["[a] one", "007"]],
])("the items in %s: %j", (file, text, items) => {
  expect(parseItems(text, file)).toEqual(items);
});

test("broken JSON is never taken for lines", () => {
  expect(() => parseItems("[1,\n2,", "items")).toThrow(/not a JSON list/);
  expect(() => parseItems("[1,\n2,\n]", "items")).toThrow(/^items is not a JSON list.*txt\.$/);
  expect(() => parseItems('{"a": 1}', "items.json")).toThrow(/not a JSON list/);
});

test("a recovery has a fresh name and names the old run", () => {
  expect(recovered().metadata).toEqual({ generateName: "job-", annotations: { "sortie.dev/recovers": "job/u1" } });
  expect(() => recoveryOf({ ...old, phase: "Running" }, document, {})).toThrow(/has not finished/);
});

test("--set reads a value as its field takes it", () => {
  const { spec, metadata } = recovered(
    ["env.VERSION", "1.10"],
    ["spec.retries", "2"],
    ["command[2]", "echo a: b # c"],
    ["args", "[007, yes]"],
    ['resources.limits["nvidia.com/gpu"]', "1"],
    ["timeout", "null"],
    ["metadata.labels.try", "2"],
  );
  expect(spec).toEqual({
    image: document.spec.image,
    env: { A: "a", VERSION: "1.10" },
    retries: 2,
    command: ["sh", "-c", "echo a: b # c"],
    args: ["007", "yes"],
    resources: { limits: { "nvidia.com/gpu": 1 } },
  });
  expect(metadata.labels).toEqual({ try: "2" });
});

test.each([
  ["retrys", /did you mean "retries"/],
  ["command.first", /is a list/],
  ["command[9]", /has only 3 entries/],
  ["image.tag", /is not a map/],
  ["env..A", /is not a path/],
  ["__proto__.polluted", /__proto__/],
])("--set %s is refused", (path, message) => {
  expect(() => recovered([path, "1"])).toThrow(message);
  expect({}).not.toHaveProperty("polluted");
});

test.each([
  ["Fix #12", undefined, "Fix #12"],
  ["#ff0000", { default: null }, "#ff0000"],
  ["Re: hello", {}, "Re: hello"],
  ["one\ntwo", {}, "one\ntwo"],
  ["12", {}, 12],
  ["true", { type: "bool" }, true],
  ["[1, a]", {}, [1, "a"]],
  ['"12"', {}, "12"],
  ["[1]", { default: "text" }, "[1]"],
  ["a: 1\nb: 2", { type: "map" }, { a: 1, b: 2 }],
  ["- a", { default: [] }, ["a"]],
])("the value %j of an input declared as %j is %j", (text, declaration, value) => {
  expect(typedValue(text, declaration, "--input")).toEqual(value);
});

test("a time is a day in UTC, or has its offset, and is on the calendar", () => {
  expect(time("2028-02-29")).toBe("2028-02-29T00:00:00.000Z");
  expect(time("2027-01-31T23:30+02:00")).toBe("2027-01-31T21:30:00.000Z");
  expect(time("2027-01-31 23:30:05.5Z")).toBe("2027-01-31T23:30:05.500Z");
  for (const text of ["2027-02-31", "2027-02-29T00:00:00Z", "2027-13-01", "2027-01-01T09:00", "2027-01-01T25:00Z"])
    expect(() => time(text), text).toThrow("Give a day");
});
