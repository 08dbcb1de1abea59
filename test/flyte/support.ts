import { cpSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runOf } from "../../src/flyte/compiler/documents.js";
import type { Context } from "../../src/flyte/compiler/task.js";
import { readPackage } from "../../src/flyte/package.js";
import { parseJson, stringifyJson } from "../../src/spec/json.js";
import { checkDocument } from "../../src/spec/read.js";
import { Sandbox } from "../support/cli.js";
import { FIXTURES, FLYTEKIT_ENV, recorded } from "../support/flytekit.js";

export interface Case {
  workflow: string;
  inputs: Record<string, unknown>;
  signals?: Record<string, unknown>;
  outputs?: object;
  error?: { message: string };
}

export const casesIn = (file: string): Case[] => (parseJson(readFileSync(join(FIXTURES, file), "utf8")) as any).cases;

const typed = (inputs: object) =>
  Object.entries(inputs).map(([name, value]): [string, string] => [
    name,
    typeof value === "string" ? value : stringifyJson(value),
  ]);

/** The recorded package that has this workflow. */
const packageOf = (workflow: string) => recorded(`${workflow.split(".")[0]}.tgz`);

export function runArguments(workflow: string, inputs: object = {}, file = packageOf(workflow)) {
  return [
    "run",
    file,
    "--workflow",
    workflow,
    ...typed(inputs).flatMap(([name, text]) => ["--input", `${name}=${text}`]),
  ];
}

/** The checked document, with each path taken for a file that is stored already. */
export async function compiled(
  workflow: string,
  inputs: object = {},
  context: Partial<Context> = {},
  file = packageOf(workflow),
) {
  const { library } = await readPackage(file);
  const document = runOf(workflow, typed(inputs), (path) => `sortie://default/${path}`, {
    library,
    inherited: {},
    ...context,
  });
  return checkDocument(document) as any;
}

/** A directory with the Python sources in it, whose engine has flytekit on its PATH. */
export class Project extends Sandbox {
  constructor() {
    super();
    for (const name of ["flows", "guide", "special", "data"])
      cpSync(join(FIXTURES, name), this.path(name), { recursive: true });
    mkdirSync(this.path("tmp"));
  }

  /** flytekit never removes its temporary directories. */
  override start(args: string[], options: Parameters<Sandbox["start"]>[1] = {}) {
    return super.start(args, { ...options, env: { ...FLYTEKIT_ENV, TMPDIR: this.path("tmp"), ...options.env } });
  }

  /** With every number as it was printed. */
  async result(args: string[], options?: Parameters<Sandbox["start"]>[1]) {
    const { code, stdout, stderr } = await this.sortie([...args, "--json"], options);
    return { code, stderr, ...(parseJson(stdout) as any) };
  }
}
