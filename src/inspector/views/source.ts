import type { Client } from "../../client/client.js";
import { why } from "../../client/why.js";
import type { PathQuery, RunQuery } from "../../spec/queries.js";
import type { Given, View } from "../../spec/scene.js";
import type { Shared } from "./shared.js";

export interface ViewQuery extends PathQuery {
  /** Just after this record. Default: now. */
  at?: number;
  /** Reads the log even of a large run that is still going. */
  history?: boolean;
}

/** Where the page's runs come from: an engine, or one exported log. */
export interface Source {
  readonly engine?: { client: Client; shared: Shared };
  readonly file?: { name: string; run: RunQuery };
  view(query: ViewQuery): Promise<View>;
  given(query: PathQuery): Promise<Given>;
  export(run: RunQuery, signal: AbortSignal): AsyncIterable<Uint8Array>;
  close(): Promise<void>;
}

export function explained(view: View): View {
  const { run, execution, path, isShard } = view;
  if (!execution) return view;
  const cut = path.lastIndexOf("/");
  const [node, index] = isShard ? [path.slice(0, Math.max(cut, 0)), Number(path.slice(cut + 1))] : [path];
  // A workflow that is drawn as a grid has no tree.
  const nodes = execution.nodes ?? (view.grid?.names && []);
  const subject = { ...execution, nodes, namespace: run.namespace, name: run.name, node: node || undefined, index };
  return { ...view, why: why(subject) };
}
