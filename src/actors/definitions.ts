import { LRUCache } from "lru-cache";
import { checkCall } from "../spec/checking/workflow.js";
import { PermanentError } from "../spec/failure.js";
import { canonicalJson, parseJson, stringifyJson } from "../spec/json.js";
import { LIMITS } from "../spec/limits.js";
import { Problem, within, type Path } from "../spec/problem.js";
import type { DefinitionSummary } from "../spec/summary.js";
import { callableOf, callsIn, parseRef, type Definition, type Pinned } from "../spec/workflow/definition.js";
import type { DefinitionSpec, NodeTemplate } from "../spec/workflow/schema.js";
import type { Catalog } from "./ports/catalog.js";
import type { Clock } from "./ports/clock.js";
import type { Journal } from "./ports/journal.js";
import { FORMAT_VERSION } from "./run/records.js";

/** One entry of a definition's log. */
export interface StoredDefinition extends Definition {
  v: number;
  storedAt: string;
  /** Of the inbox message that stored it. */
  sequence: number;
  /** It repeats the latest version, to say that the name alone no longer finds it. */
  deleted?: true;
}

/** Each definition is a log of its versions, which never change. */
export class Definitions {
  private readonly known = new LRUCache<string, StoredDefinition>({ max: 1000 });

  constructor(private readonly ports: { journal: Journal; catalog: Catalog; clock: Clock; signal: AbortSignal }) {}

  async find(namespace: string, ref: string): Promise<StoredDefinition | undefined> {
    const { name, version } = parseRef(ref);
    const cached = this.known.get(`${namespace}/${ref}`);
    if (cached) return cached.deleted ? undefined : cached;
    const found =
      version === undefined
        ? (await this.latest(namespace, name))?.definition
        : await this.search(namespace, name, (each) => each.version === version);
    // The latest may have been replaced while it was being read.
    if (found && !this.known.has(`${namespace}/${ref}`)) this.known.set(`${namespace}/${ref}`, found);
    return found?.deleted ? undefined : found;
  }

  async list(namespace: string): Promise<DefinitionSummary[]> {
    const summaries: DefinitionSummary[] = [];
    for await (const text of this.ports.catalog.list(`definition.${namespace}`))
      summaries.push(parseJson(text) as unknown as DefinitionSummary);
    return summaries.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** All that a node uses, at any depth, with each call checked. Throws a `PermanentError` that names the place. */
  async pin(namespace: string, root: NodeTemplate, already: Pinned = {}): Promise<Pinned> {
    const pinned = new Map<string, Definition>();
    const visit = async (node: NodeTemplate, callers: string[]): Promise<void> => {
      for (const { ref, inputs, path } of callsIn(node)) {
        const fail = (code: string, problem: Problem): PermanentError =>
          new PermanentError(
            code,
            `${callers.length > 0 ? `in the definition ${callers.at(-1)}, ` : ""}${problem.describe()}`,
          );
        const at: Path = ["spec", ...(callers.length > 0 ? path : path.slice(1))];
        const isNew = !pinned.has(ref);
        const found = pinned.get(ref) ?? (Object.hasOwn(already, ref) ? already[ref] : await this.find(namespace, ref));
        if (!found)
          throw fail(
            "DefinitionNotFound",
            new Problem(`there is no definition ${ref} in the namespace ${namespace}`, [...at, "ref"]),
          );
        const { name, version, spec } = found;
        const id = `${name}@${version}`;
        if (callers.includes(id) || callers.length >= LIMITS.executionDepth) {
          throw fail(
            "WorkflowInvalid",
            new Problem(`definitions use each other without end: ${[...callers, id].join(" -> ")}`, [...at, "ref"]),
          );
        }
        try {
          within(at, () => checkCall(inputs, callableOf(spec).declared, callableOf(spec).fixed));
        } catch (error) {
          throw error instanceof Problem ? fail("InputInvalid", error) : error;
        }
        pinned.set(ref, { name, version, spec });
        if (isNew) await visit({ workflow: spec.workflow }, [...callers, id]);
      }
    };
    await visit(root, []);
    return Object.fromEntries(pinned);
  }

  /** One at a time for a name. A spec that equals the latest is that version, and so is a message delivered again. */
  async store(
    namespace: string,
    name: string,
    spec: DefinitionSpec,
    sequence: number,
  ): Promise<{ version: number; isNew: boolean }> {
    const { clock } = this.ports;
    const { definition: latest, revision = 0 } = (await this.latest(namespace, name)) ?? {};
    let current = latest;
    const isChange = latest?.deleted || canonicalJson(latest?.spec ?? null) !== canonicalJson(spec);
    if (!current || (current.sequence < sequence && isChange)) {
      current = {
        v: FORMAT_VERSION,
        name,
        version: (latest?.version ?? 0) + 1,
        spec,
        storedAt: new Date(clock.now()).toISOString(),
        sequence,
      };
      await this.append(namespace, current, revision);
    }
    await this.show(namespace, current);
    let own = current;
    if (sequence < current.sequence) {
      for await (const each of this.versions(namespace, name)) if (each.sequence <= sequence) own = each;
    }
    return { version: own.version, isNew: own.sequence === sequence };
  }

  /** Gives its last version, or nothing where it has none. `NAME@VERSION` goes on working, as versions never change. */
  async delete(namespace: string, name: string, sequence: number): Promise<number | undefined> {
    const { definition: latest, revision = 0 } = (await this.latest(namespace, name)) ?? {};
    if (!latest) return undefined;
    const current =
      latest.deleted || sequence < latest.sequence ? latest : { ...latest, sequence, deleted: true as const };
    if (current !== latest) await this.append(namespace, current, revision);
    await this.show(namespace, current);
    return current.sequence === sequence ? current.version : undefined;
  }

  private async append(namespace: string, entry: StoredDefinition, revision: number): Promise<void> {
    const { journal, signal } = this.ports;
    const result = await journal.append(logOf(namespace, entry.name), stringifyJson(entry), revision, signal);
    if (result.kind === "conflict") throw new Error("another writer has the definition's log");
  }

  private show(namespace: string, latest: StoredDefinition): Promise<void> {
    const { catalog } = this.ports;
    const key = `definition.${namespace}.${latest.name}`;
    this.known.set(`${namespace}/${latest.name}`, latest);
    return latest.deleted ? catalog.delete(key) : catalog.put(key, stringifyJson(summaryOf(latest)));
  }

  private async latest(
    namespace: string,
    name: string,
  ): Promise<{ definition: StoredDefinition; revision: number } | undefined> {
    const entry = await this.ports.journal.last(logOf(namespace, name));
    return entry && { definition: parseJson(entry.body) as unknown as StoredDefinition, revision: entry.revision };
  }

  private async search(
    namespace: string,
    name: string,
    matches: (each: StoredDefinition) => boolean,
  ): Promise<StoredDefinition | undefined> {
    for await (const each of this.versions(namespace, name)) if (matches(each)) return each;
    return undefined;
  }

  private async *versions(namespace: string, name: string): AsyncGenerator<StoredDefinition> {
    for await (const { body } of this.ports.journal.read(logOf(namespace, name)))
      yield parseJson(body) as unknown as StoredDefinition;
  }
}

function logOf(namespace: string, name: string): string {
  return `definition.${namespace}.${name}`;
}

export function summaryOf({ name, version, spec, storedAt }: StoredDefinition): DefinitionSummary {
  const { declared, fixed } = callableOf(spec);
  const inputs = Object.fromEntries(Object.entries(declared).filter(([input]) => !Object.hasOwn(fixed, input)));
  return { name, version, kind: spec.workflow ? "Workflow" : "Task", description: spec.description, inputs, storedAt };
}
