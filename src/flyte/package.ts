import { createReadStream } from "node:fs";
import { posix } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { fromBinary } from "@bufbuild/protobuf";
import { extract, type Header } from "tar-stream";
import { Problem, quote } from "../spec/problem.js";
import { messageOf } from "../spec/text.js";
import { Library } from "./compiler/library.js";
import { LaunchPlanSchema } from "./idl/admin/launch_plan_pb.js";
import { TaskSpecSchema } from "./idl/admin/task_pb.js";
import { WorkflowSpecSchema } from "./idl/admin/workflow_pb.js";

const MIB = 1024 * 1024;
/** A package is read into memory, and nothing of it is written to disk. */
const PACKAGE_BYTES = 256 * MIB;
/** The sources of a `--fast` package, which each task unpacks. */
const SOURCE_BYTES = 1024 * MIB;

export interface FlytePackage {
  library: Library;
  /** By workflow, the first line of its docstring. */
  descriptions: Map<string, string>;
  /** The sources of a `--fast` package, as a .tar.gz. */
  sources?: Buffer;
}

/** Reads what `pyflyte package` wrote. `-` is stdin. Throws a `Problem`, or the system's error for the file. */
export async function readPackage(file: string): Promise<FlytePackage> {
  const found: FlytePackage = { library: new Library(), descriptions: new Map() };
  const source = file === "-" ? process.stdin : createReadStream(file);
  await eachEntry(source, PACKAGE_BYTES, async ({ name, type }, content) => {
    const kind = type === "file" && /^(?!\._).*(_[123]\.pb|\.tar\.gz)$/.exec(posix.basename(name))?.[1];
    if (!kind) return;
    const bytes = await buffer(content);
    try {
      if (kind === ".tar.gz") await checkSources((found.sources = bytes));
      else add(found, kind, bytes);
    } catch (error) {
      throw new Problem(`in ${quote(name)}: ${error instanceof Problem ? "" : "it is damaged: "}${messageOf(error)}`);
    }
  });
  if (found.library.plans.size === 0) throw new Problem("it holds no workflow; make it with `pyflyte package`");
  return found;
}

function add({ library, descriptions }: FlytePackage, kind: string, bytes: Buffer): void {
  if (kind === "_1.pb") library.addTasks([fromBinary(TaskSpecSchema, bytes).template]);
  else if (kind === "_3.pb") library.addPlan(fromBinary(LaunchPlanSchema, bytes));
  else {
    const { template, subWorkflows, description } = fromBinary(WorkflowSpecSchema, bytes);
    library.addWorkflows([template, ...subWorkflows]);
    if (description?.shortDescription) descriptions.set(template!.id!.name, description.shortDescription);
  }
}

/** A link may point anywhere, as a virtual environment's do, as long as nothing is written through it. */
async function checkSources(archive: Buffer): Promise<void> {
  const links = new Set<string>();
  await eachEntry(Readable.from([archive]), SOURCE_BYTES, ({ name, type, linkname, pax }) => {
    const isSparse = Object.keys(pax ?? {}).some((key) => key.startsWith("GNU.sparse"));
    if (isSparse || !["file", "directory", "symlink", "link"].includes(type))
      throw new Problem(`${quote(name)} is not a plain file, a directory or a link`);
    for (const path of type === "link" ? [name, linkname] : [name]) {
      const names = namesOf(path);
      if (names.some((_, at) => links.has(names.slice(0, at + 1).join("/")))) throw outside(path);
    }
    if (type === "symlink") links.add(namesOf(name).join("/"));
  });
}

async function eachEntry(
  source: Readable,
  mostBytes: number,
  visit: (header: Header, content: AsyncIterable<Uint8Array>) => Promise<void> | void,
): Promise<void> {
  const [gunzip, entries] = [createGunzip(), extract()];
  const tooLarge = new Problem(`it unpacks to more than the limit of ${mostBytes / MIB} MiB`);
  const fail = (error: Error): void => entries.destroy(error);
  let bytes = 0;
  source.on("error", fail).pipe(gunzip).on("error", fail);
  gunzip.on("data", (chunk: Buffer) => (bytes += chunk.length) > mostBytes && fail(tooLarge));
  gunzip.pipe(entries as unknown as NodeJS.WritableStream);
  try {
    for await (const entry of entries) {
      entry.on("error", () => undefined);
      namesOf(entry.header.name);
      if (entry.header.size > mostBytes) throw tooLarge;
      await visit(entry.header, entry as AsyncIterable<Uint8Array>);
      entry.resume();
    }
  } catch (error) {
    if (bytes > mostBytes) throw tooLarge;
    if (error instanceof Problem || (error as NodeJS.ErrnoException).syscall) throw error;
    throw new Problem(`it is damaged, or is not a .tgz archive (${messageOf(error)})`);
  } finally {
    source.destroy();
    gunzip.destroy();
  }
}

function namesOf(path: string): string[] {
  const names = path.split("/").filter((name) => name !== "" && name !== ".");
  if (path.startsWith("/") || names.includes("..")) throw outside(path);
  return names;
}

function outside(path: string): Problem {
  return new Problem(`${quote(path)} leads outside the archive's directory`);
}
