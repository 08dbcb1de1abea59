import { expect, test } from "vitest";
import { parseItems, settingsOf } from "../../src/cli/documents.js";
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
