import { randomUUID } from "node:crypto";
import { ClusterError, WATCH_QUIET_MS, type Change, type Page, type Selection } from "../../actors/ports/cluster.js";
import type { Resource } from "../../spec/kubernetes.js";

const HISTORY = 4096;
const PAGE_SIZE = 500;
const KEPT_PAGE_TOKENS = 16;

type Sighting = Extract<Change, { resource: Resource }>;

/** Versions, lists and watches, as an API server has them. */
export class Feed {
  /** It starts past every version of an earlier engine, which therefore reads as expired. */
  readonly #first = Date.now() * 1000;
  #version = this.#first;
  readonly #history = new Map<number, Sighting>();
  readonly #pages = new Map<string, { all: Resource[]; offset: number; version: string }>();
  readonly #waiting = new Set<() => void>();
  #closed = false;

  constructor(private readonly onChange?: (resource: Resource) => void) {}

  publish<Some extends Resource>(type: Sighting["type"], render: (version: string) => Some): Some {
    const resource = render(String(this.#version + 1));
    this.#history.set(++this.#version, { type, resource });
    this.#history.delete(this.#version - HISTORY);
    this.#wake();
    this.onChange?.(resource);
    return resource;
  }

  /** Every page comes from the moment of the first. */
  list(current: () => Resource[], selection: Selection, token?: string): Page {
    const listing = token
      ? this.#pages.get(token)
      : { all: current().filter((each) => matches(each, selection)), offset: 0, version: String(this.#version) };
    if (!listing) throw new ClusterError(410, "The list has expired");

    const { all, offset, version } = listing;
    const items = all.slice(offset, offset + PAGE_SIZE);
    if (offset + PAGE_SIZE >= all.length) return { items, version };
    const next = randomUUID();
    this.#pages.set(next, { all, offset: offset + PAGE_SIZE, version });
    if (this.#pages.size > KEPT_PAGE_TOKENS) this.#pages.delete(this.#pages.keys().next().value!);
    return { items, version, next };
  }

  async *watch(selection: Selection, version: string, signal: AbortSignal): AsyncIterable<Change[]> {
    let seen = Number(version);
    while (!signal.aborted && !this.#closed) {
      const known = seen >= Math.max(this.#first, this.#version - HISTORY) && seen <= this.#version;
      if (!known) throw new ClusterError(410, `Version ${version} has expired`);
      if (seen === this.#version) {
        if ((await this.#nextChange(signal)) === "quiet") return;
        continue;
      }
      const changes: Change[] = [];
      while (seen < this.#version) {
        const change = this.#history.get(++seen)!;
        if (matches(change.resource, selection)) changes.push(change);
      }
      yield changes.length > 0 ? changes : [{ type: "bookmark", version: String(seen) }];
    }
  }

  close(): void {
    this.#closed = true;
    this.#wake();
  }

  #wake(): void {
    for (const wake of this.#waiting) wake();
  }

  #nextChange(signal: AbortSignal): Promise<"woken" | "quiet"> {
    return new Promise((resolve) => {
      const end = (outcome: "woken" | "quiet"): void => {
        clearTimeout(timer);
        this.#waiting.delete(wake);
        signal.removeEventListener("abort", wake);
        // What else changes in this turn of the event loop joins the batch.
        setImmediate(resolve, outcome);
      };
      const wake = (): void => end("woken");
      const timer = setTimeout(end, WATCH_QUIET_MS, "quiet");
      this.#waiting.add(wake);
      signal.addEventListener("abort", wake);
    });
  }
}

export function matches(
  { metadata }: Resource,
  { namespace, labels }: Pick<Selection, "namespace" | "labels">,
): boolean {
  if (namespace !== undefined && metadata.namespace !== namespace) return false;
  return Object.entries(labels).every(([key, value]) =>
    value === true ? metadata.labels?.[key] !== undefined : metadata.labels?.[key] === value,
  );
}
