import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { stringify } from "yaml";
import type { Client, Document } from "../../src/index.js";
import { many, type Bench } from "./bench.js";
import type { Sortie } from "./sortie.js";

export type Named = Document & { metadata: { name: string } };

/** What one interface reaches. Documents travel as YAML wherever they may. */
export interface Door {
  /** To their results. */
  run(documents: Named[]): Promise<unknown>;
  /** Until it is accepted. */
  submit(document: Named): Promise<unknown>;
  get(name: string): Promise<unknown>;
  approve?(name: string, node: string): Promise<unknown>;
  backfill?(name: string, range: { from: string; to: string; parallelism: number }): Promise<unknown>;
  /** To the new run's result. */
  recover?(name: string, set: Record<string, string>): Promise<{ phase: string }>;
  why?(name: string): Promise<unknown>;
  logs?(name: string): Promise<{ length: number }>;
  list?(label: [string, string]): Promise<{ length: number }>;
  pools?(): Promise<unknown>;
  cacheEntries?(run: string): Promise<{ length: number }>;
  upload?(path: string): Promise<string>;
  download?(reference: string): Promise<{ length: number }>;
  /** Each call starts a process. */
  isSlow?: boolean;
  /** Multiplies the sizes, to keep the row short. */
  scale?: number;
}

/** To kubectl, an unquoted `n` is false. */
const yamlOf = (document: Named) => stringify(document, { version: "1.1", aliasDuplicateObjects: false });

function fileOf(bench: Bench, documents: Named[]): string {
  const file = join(bench.directory(), "documents.yaml");
  writeFileSync(file, documents.map(yamlOf).join("---\n"));
  return file;
}

/** Submits them all, some at a time, and then waits for each. */
async function runAll(documents: Named[], submit: Door["submit"], wait: (name: string) => Promise<unknown>) {
  let [submitted, awaited] = [0, 0];
  await many(documents.length, () => submit(documents[submitted++]!));
  await many(documents.length, () => wait(documents[awaited++]!.metadata.name));
}

export function natsDoor(sortie: Sortie): Door {
  const { nats, namespace } = sortie;
  const submit = (document: Named, until = "run.accepted") => {
    nats.publish(`sortie.submit.${namespace}`, yamlOf(document));
    return sortie.event(until, document.metadata.name);
  };
  const command = (name: string, body: object) => {
    nats.publish(`sortie.control.${namespace}.${name}`, JSON.stringify(body));
    return sortie.event("command.applied", name);
  };
  return {
    submit,
    run: (documents) => Promise.all(documents.map((each) => submit(each, "run.finished"))),
    get: (name) => sortie.get(name),
    approve: (name, node) => command(name, { type: "signal", node, approve: true }),
    backfill: (name, range) => command(name, { type: "backfill", ...range }),
  };
}

export function sdkDoor(client: Client): Door {
  const submit = (document: Named) => client.submit(document);
  return {
    submit,
    run: (documents) => runAll(documents, submit, (name) => client.wait(name)),
    get: (name) => client.get(name),
    approve: (name, node) => client.signal(name, node, { approve: true }),
    backfill: (name, range) => client.backfill(name, range),
    recover: async (name, set) => client.wait(await client.recover(name, { set })),
    why: (name) => client.why(name),
    logs: (name) => buffer(client.logs(name)),
    list: ([key, value]) => Array.fromAsync(client.list({ labels: { [key]: value } })),
    pools: () => client.pools(),
    cacheEntries: (run) => client.cacheEntries({ run }),
    upload: (path) => client.upload(path),
    download: (reference) => buffer(client.file(reference)),
  };
}

export function commandDoor(bench: Bench, sortie: Sortie): Door {
  const json = async (...args: string[]) => JSON.parse(await sortie.command(...args, "--json"));
  const flags = (values: object) => Object.entries(values).flatMap(([key, value]) => [`--${key}`, String(value)]);
  return {
    isSlow: true,
    submit: (document) => sortie.command("run", "--detach", fileOf(bench, [document])),
    run: (documents) => json("run", fileOf(bench, documents)),
    get: (name) => sortie.command("get", name),
    approve: (name, node) => sortie.command("signal", name, node, "--approve"),
    backfill: (name, range) => sortie.command("backfill", name, "--detach", ...flags(range)),
    recover: (name, set) => json("recover", name, ...Object.entries(set).map((pair) => `--set=${pair.join("=")}`)),
    why: (name) => sortie.command("why", name),
    logs: (name) => sortie.command("logs", name),
    list: (label) => json("list", "-l", label.join("=")),
    pools: () => sortie.command("pools"),
    cacheEntries: (run) => json("cache", "--run", run),
    upload: async (path) => (await sortie.command("upload", path)).trim(),
    async download(reference) {
      const file = join(bench.directory(), "file");
      await sortie.command("download", reference, "-o", file);
      return readFileSync(file);
    },
  };
}

export function httpDoor(sortie: Sortie): Door {
  const { origin, searchParams } = new URL(sortie.inspectorUrl);
  const headers = { authorization: `Bearer ${searchParams.get("token")}`, "content-type": "application/json" };
  async function text(path: string, body?: string): Promise<string> {
    const response = await fetch(`${origin}/api/${path}`, { headers, ...(body && { method: "POST", body }) });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.text();
  }
  const json = async (path: string, body?: object) => JSON.parse(await text(path, JSON.stringify(body)));
  const at = (name: string) => `runs/${sortie.namespace}/${name}`;
  const submit = (document: Named) => text("runs", yamlOf(document));
  const wait = (name: string) => text(`${at(name)}/events`).then(() => json(at(name)));
  return {
    submit,
    run: (documents) => runAll(documents, submit, wait),
    get: (name) => json(at(name)),
    approve: (name, node) => json(`${at(name)}/commands`, { type: "signal", node, approve: true }),
    backfill: (name, range) => json(`${at(name)}/commands`, { type: "backfill", ...range }),
    recover: async (name, set) => wait((await json(`${at(name)}/recover`, { set })).name),
    logs: (name) => text(`${at(name)}/logs`),
    pools: () => json("pools"),
    async list(label) {
      const path = `runs?limit=200&label=${label.join("=")}`;
      const pages = [await json(path)];
      for (const { next } of pages) if (next) pages.push(await json(`${path}&cursor=${encodeURIComponent(next)}`));
      return pages.flatMap(({ runs }) => runs);
    },
  };
}

/** `kubectl wait` takes 100 ms for each resource, so a watch shows the statuses instead. */
export function kubectlDoor(
  bench: Bench,
  kubectl: (...args: string[]) => Promise<unknown>,
  hasCondition: (name: string, type: string) => boolean,
): Door {
  async function create(documents: Named[], condition: string): Promise<void> {
    await kubectl("create", "-f", fileOf(bench, documents));
    for (const { metadata } of documents) await bench.until(async () => hasCondition(metadata.name, condition));
  }
  return {
    scale: 0.3,
    submit: (document) => create([document], "Accepted"),
    run: (documents) => create(documents, "Finished"),
    get: (name) => kubectl("get", "task", name, "-o", "json"),
  };
}
