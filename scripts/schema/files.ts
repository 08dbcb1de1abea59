import { readFile } from "node:fs/promises";
import { format } from "prettier";
import { configSchema } from "../../src/spec/config.js";
import { documentSchema, metadataSchema } from "../../src/spec/document.js";
import { taskSchema } from "../../src/spec/task.js";
import { editorSchema } from "./editor-schema.js";
import { fieldTable } from "./field-table.js";

const TABLES = { metadata: metadataSchema, task: taskSchema, config: configSchema };

/** What the files that follow from the zod schemas should hold. */
export async function generatedFiles(): Promise<{ url: URL; content: string }[]> {
  const at = (path: string): URL => new URL(`../../${path}`, import.meta.url);
  const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;
  const reference = (await readFile(at("docs/reference.md"), "utf8")).replace(
    /(<!-- fields: (\w+) -->)[^]*?(<!-- end -->)/g,
    (_, start: string, name: keyof typeof TABLES, end: string) => `${start}\n\n${fieldTable(TABLES[name])}\n\n${end}`,
  );
  return [
    { url: at("schema/document.json"), content: json(editorSchema(documentSchema, "Sortie document")) },
    { url: at("schema/config.json"), content: json(editorSchema(configSchema, "Sortie configuration")) },
    { url: at("docs/reference.md"), content: await format(reference, { parser: "markdown" }) },
  ];
}
