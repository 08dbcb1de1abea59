import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Client } from "../../client/client.js";
import { describeSystemError, SortieError } from "../../client/errors.js";
import { draft } from "../../client/prepare.js";
import { definitionOf, findPlan, runOf } from "../../flyte/compiler/documents.js";
import { labelOf } from "../../flyte/compiler/names.js";
import { scheduleOf } from "../../flyte/compiler/schedule.js";
import type { Context } from "../../flyte/compiler/task.js";
import { readPackage, type FlytePackage } from "../../flyte/package.js";
import type { Locate } from "../../flyte/values/given.js";
import type { Document } from "../../spec/document.js";
import { REFERENCE_PREFIX } from "../../spec/files.js";
import { Problem, quote } from "../../spec/problem.js";
import { sourceName } from "../source.js";
import { stderr } from "../terminal/output.js";
import type { Assignment } from "../values.js";
import { show, withClient, type Globals } from "./shared.js";

export interface PackageFlags {
  workflow?: string;
  input?: Assignment[];
  items?: string;
}

/**
 * Checks the package and the inputs, with no engine. What it gives uploads the files and then makes the document,
 * which has their references in it.
 */
export async function preparePackage(
  file: string,
  flags: PackageFlags,
): Promise<(client: Client) => Promise<Document>> {
  if (flags.items !== undefined)
    throw new SortieError("Invalid", "--items is for a task; give a workflow its items as an input.");
  const found = await open(file);
  const name = explaining(file, () => findPlan(found.library, flags.workflow));
  const references = new Map<string, string>();
  const locate: Locate = (place, kind) => {
    if (/^[a-z][a-z0-9+.-]*:\/\//i.test(place)) return place;
    const path = checkedPath(place, kind);
    return references.getOrInsert(path, `${REFERENCE_PREFIX}pending`);
  };
  const compile = (context: Context): Document =>
    explaining(name, () => checked(runOf(name, flags.input ?? [], locate, context)));
  compile(contextOf(found));

  return async (client) => {
    const context = await contextOn(client, found);
    for (const path of references.keys()) references.set(path, await client.upload(path));
    return compile(context);
  };
}

export async function register(file: string, options: Globals & { workflow?: string }): Promise<void> {
  const found = await open(file);
  const { plans } = found.library;
  const names =
    options.workflow === undefined
      ? [...plans.keys()].sort()
      : [explaining(file, () => findPlan(found.library, options.workflow))];
  refuseNamesakes(names);
  const define = (name: string, context: Context): Document =>
    explaining(name, () =>
      checked(definitionOf(name, found.descriptions.get(plans.get(name)!.workflowId!.name), context)),
    );
  const schedules = new Map<string, Document>();
  for (const name of names) {
    define(name, contextOf(found));
    const schedule = scheduleOf(name, plans.get(name)!);
    if (typeof schedule === "string") stderr.print([["yellow", "warning: "], schedule]);
    else if (schedule)
      schedules.set(
        name,
        explaining(name, () => checked(schedule)),
      );
  }

  await withClient(options, async (client) => {
    // A Definition outlives the backend that is up today.
    const context = { ...(await contextOn(client, found)), isLocal: false };
    const results = [];
    for (const name of names) {
      const { name: definition, version, duplicate } = await client.submit(define(name, context));
      const schedule = schedules.has(name) ? (await client.submit(schedules.get(name)!)).name : undefined;
      results.push({ launchPlan: name, definition, version, changed: !duplicate, schedule });
    }
    show(options, results, (all) =>
      all.map(
        ({ launchPlan, definition, version, changed, schedule }) =>
          `${launchPlan} ${changed ? "is now" : "is still"} ${definition}@${version}${schedule ? `, with a Schedule that \`sortie resume ${schedule}\` starts` : ""}`,
      ),
    );
  });
}

async function open(file: string): Promise<FlytePackage> {
  try {
    return await readPackage(file);
  } catch (error) {
    const cause = error instanceof Problem ? error.message : describeSystemError(error);
    throw new SortieError("Invalid", `Cannot read ${sourceName(file)}: ${cause}.`);
  }
}

function contextOf({ library, sources }: FlytePackage, archive = `${REFERENCE_PREFIX}pending`): Context {
  return { library, inherited: { sources: sources && { archive } } };
}

async function contextOn(client: Client, found: FlytePackage): Promise<Context> {
  const archive = found.sources && (await client.upload({ name: "sources.tar.gz", content: found.sources }));
  return { ...contextOf(found, archive), isLocal: client.backend === "local" };
}

function checked(document: Document): Document {
  return draft(document, {}).document;
}

function explaining<Result>(subject: string, make: () => Result): Result {
  try {
    return make();
  } catch (error) {
    if (error instanceof SortieError) throw new SortieError(error.code, `${subject}: ${error.message}`);
    if (!(error instanceof Problem)) throw error;
    const cause = error.path.length > 0 ? error.describe().replace(/^--input\./, "--input ") : error.message;
    throw new SortieError("Invalid", `${sourceName(subject)}: ${cause}`);
  }
}

function checkedPath(place: string, kind: Parameters<Locate>[1]): string {
  let isDirectory: boolean;
  try {
    isDirectory = statSync(place).isDirectory();
  } catch (error) {
    throw new Problem(`cannot read ${quote(place)}: ${describeSystemError(error)}`);
  }
  if (kind !== "any" && isDirectory !== (kind === "directory")) throw new Problem(`${quote(place)} is not a ${kind}`);
  return resolve(place);
}

function refuseNamesakes(names: string[]): void {
  const seen = new Map<string, string>();
  for (const name of names) {
    const other = seen.get(labelOf(name));
    if (other)
      throw new SortieError(
        "Invalid",
        `${other} and ${name} would both be the Definition ${labelOf(name)}. Rename one.`,
      );
    seen.set(labelOf(name), name);
  }
}
