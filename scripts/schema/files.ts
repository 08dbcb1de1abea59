import { readFile } from "node:fs/promises";
import { format } from "prettier";
import type { z } from "zod";
import { configSchema } from "../../src/spec/config.js";
import { documentSchemas } from "../../src/spec/document.js";
import { declarationSchema, referenceSchema } from "../../src/spec/workflow/schema.js";
import { crdFiles } from "./crds.js";
import { editorSchema } from "./editor-schema.js";
import { fieldTable } from "./field-table.js";
import { PARTS } from "./outline.js";

/** What `<!-- fields: NAME -->` stands for. The spec of each kind is under its name in lower case. */
const TABLES: Record<string, z.ZodType> = {
  ...Object.fromEntries(Object.entries(documentSchemas).map(([kind, { own }]) => [kind.toLowerCase(), own.shape.spec])),
  ...PARTS,
  input: declarationSchema,
  reference: referenceSchema,
  config: configSchema,
};

const DOCUMENTS = Object.values(documentSchemas).flatMap(({ own, reference }) => (reference ? [own, reference] : [own]));

/** What the files that follow from the zod schemas should hold. */
export async function generatedFiles(): Promise<{ url: URL; content: string }[]> {
  const at = (path: string): URL => new URL(`../../${path}`, import.meta.url);
  const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;
  const reference = (await readFile(at("docs/reference.md"), "utf8")).replace(
    /(<!-- fields: (\w+) -->)[^]*?(<!-- end -->)/g,
    (_, start: string, name: string, end: string) => `${start}\n\n${fieldTable(TABLES[name]!)}\n\n${end}`,
  );
  return [
    { url: at("schema/document.json"), content: json(editorSchema("Sortie document", DOCUMENTS, PARTS)) },
    { url: at("schema/config.json"), content: json(editorSchema("Sortie configuration", [configSchema])) },
    ...crdFiles().map(({ name, content }) => ({ url: at(`deploy/chart/crds/${name}`), content })),
    { url: at("docs/reference.md"), content: await format(reference, { parser: "markdown" }) },
  ];
}
