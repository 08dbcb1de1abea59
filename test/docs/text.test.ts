import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse, parseAllDocuments, stringify } from "yaml";
import { defineProgram } from "../../src/cli/program.js";
import { configSchema } from "../../src/spec/config.js";
import { checkDocument, readConfig, readDocuments } from "../../src/spec/read.js";
import { blocksIn, PAGES } from "./pages.js";

const VALUES = parse(readFileSync("deploy/chart/values.yaml", "utf8"));
const areValues = new Ajv({ strict: false }).compile(
  JSON.parse(readFileSync("deploy/chart/values.schema.json", "utf8")),
);

/** A fragment is completed to the smallest whole that its page could mean. */
function read(name: string, value: any) {
  const whole = (kind: string, spec: object) =>
    checkDocument({ apiVersion: "sortie.dev/v1", kind, metadata: { name: "a" }, spec });
  const spec = value.spec ?? value;
  if (value.kind) readDocuments(stringify(value));
  else if (name.startsWith("docs/install.md")) {
    expect(areValues({ ...VALUES, image: { repository: "a" }, ...value }) || areValues.errors).toBe(true);
    readConfig(stringify(value.config ?? {}));
  } else if (Object.keys(value).some((key) => key in configSchema.shape)) readConfig(stringify(value));
  else if (spec.nodes) whole("Workflow", spec);
  else if (spec.autoscale) whole("Pipeline", { image: "a", ...spec });
  else whole("Task", { ...(!spec.pod && { image: "a" }), array: { size: 1 }, ...spec });
}

test.each([...blocksIn("yaml")])("the YAML of %s is valid", (name, block) => {
  const documents = parseAllDocuments(block);
  expect(documents.flatMap(({ errors }) => errors)).toEqual([]);
  for (const document of documents) expect(() => read(name, document.toJS())).not.toThrow();
});

test("the README shows examples/squares.yaml", () => {
  expect(blocksIn("yaml").get("README.md 1")).toBe(readFileSync("examples/squares.yaml", "utf8"));
});

test("every command and flag in the docs, the examples and the help exists", () => {
  let help = "";
  const program = defineProgram(
    () => {},
    (text) => (help += text),
  );
  for (const command of [program, ...program.commands]) command.outputHelp();
  const examples = readdirSync("examples").filter((name) => name.includes("."));
  const texts = [
    ...[...PAGES.values()].flatMap((page) => page.match(/`sortie [^`]*`/g) ?? []),
    ...(
      PAGES.get("docs/cli.md")!
        .split("\n## ")[0]!
        .match(/(?<=^\| `)[^`]*/gm) ?? []
    ).map((row) => `sortie ${row}`),
    ...blocksIn("sh").values(),
    ...examples.map((name) => readFileSync(join("examples", name), "utf8").match(/^#.*/gm)?.join("\n") ?? ""),
    ...(help.match(/^ +\S*.*\bsortie .*/gm) ?? []).filter((line) => !line.trim().startsWith("-")),
  ];
  const uses = texts.flatMap((text) => [...text.matchAll(/(?<=^|[`(|#] *|^ +|-- |" )sortie ([a-z]+)([^`#|)\n]*)/gm)]);
  const wrong = uses.filter(([, name, rest]) => {
    const command = program.commands.find((each) => each.name() === name);
    const known = ["--help", ...[...program.options, ...(command?.options ?? [])].flatMap((o) => [o.short, o.long])];
    const flags = rest!.split("sortie ")[0]!.match(/(?<=[ []) ?--?[a-zA-Z][-a-z]*/g) ?? [];
    return !command || flags.some((flag) => !known.includes(flag.trim()));
  });
  expect(uses.length).toBeGreaterThan(200);
  expect(wrong.map(([use]) => use)).toEqual([]);
});

test("every link leads to a file, and to a heading in it", () => {
  const anchorsOf = (file: string) =>
    (readFileSync(file, "utf8").match(/(?<=^#+ ).*/gm) ?? []).map((heading) =>
      heading
        .toLowerCase()
        .replace(/[^-\w ]/g, "")
        .replaceAll(" ", "-"),
    );
  const links = [...PAGES].flatMap(([page, text]) =>
    [...text.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
      page,
      file: path ? join(dirname(page), path) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(100);
  expect(
    links.filter(({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor))),
  ).toEqual([]);
});
