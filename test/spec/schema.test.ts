import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { generatedFiles } from "../../scripts/schema/files.js";
import { readConfig, readDocuments } from "../../src/spec/read.js";
import { documentWith } from "./samples.js";

const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const validator = (name: string) =>
  new Ajv({ validateFormats: false }).compile(JSON.parse(read(`schema/${name}.json`)));
const isDocument = validator("document");

test("the generated files are current", async () => {
  for (const { url, content } of await generatedFiles()) {
    expect(readFileSync(url, "utf8"), "run: npx tsx scripts/generate-schema.ts").toBe(content);
  }
});

test("an editor accepts the samples", () => {
  const documents = parseAllDocuments(read("test/fixtures/documents/tasks.yaml"), { merge: true });
  expect(documents.map((document) => isDocument(document.toJS()) || isDocument.errors)).toEqual([true, true, true]);
  const config = read("test/fixtures/documents/config.yaml");
  expect(readConfig(config).pools).toBeDefined();
  expect(validator("config")(parse(config))).toBe(true);
  expect(validator("config")({ pools: { a: { size: "${{ 1 }}" } } })).toBe(false);
});

test.each(["reference", "expressions", "workflows"])("the example in docs/%s.md is a document", (page) => {
  const example = /```yaml\n([^]*?)```/.exec(read(`docs/${page}.md`))![1]!;
  expect(readDocuments(example)).toHaveLength(1);
  expect(isDocument(parse(example))).toBe(true);
});

test.each([
  ["retries: ${{ 1 }}", true],
  ["array: ${{ {} }}", true],
  ["timeout: ${{ 1 }}m", true],
  ["args: [1.10, true]", true],
  ["env:", true],
  ["retrys: 1", false],
  ["retries: many", false],
  ["retries: 1${{ 1 }}", false],
  ["timeout: soon", false],
  ["resources: { limits: { memory: 1GB } }", false],
  ["args: a", false],
])("an editor and Sortie agree on %j", (spec, isValid) => {
  const text = documentWith(`image: i\n${spec}`);
  expect(isDocument(parse(text))).toBe(isValid);
  if (isValid) expect(readDocuments(text)).toHaveLength(1);
  else expect(() => readDocuments(text)).toThrow("spec.");
});
