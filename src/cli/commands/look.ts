import { hasOmissions } from "../../client/nodes.js";
import type { ListOptions, Place } from "../../client/types.js";
import { stdout } from "../terminal/output.js";
import { explanationView, listView, summaryView } from "../terminal/views.js";
import { note, show, withClient, type Globals } from "./shared.js";

const ROWS_ON_A_TERMINAL = 50;

export function get(name: string, options: Globals & Place): Promise<void> {
  const { node, index } = options;
  return withClient(options, async (client) => {
    if ((node ?? index) !== undefined)
      return show(options, { name, node, index, ...(await client.execution(name, options)) }, summaryView);
    const summary = await client.get(name);
    const whole = hasOmissions(summary) && { omittedNodes: undefined, ...(await client.execution(summary)) };
    show(options, { ...summary, ...whole }, summaryView);
  });
}

export function why(name: string, options: Globals & Place): Promise<void> {
  return withClient(options, async (client) => show(options, await client.why(name, options), explanationView));
}

interface ListFlags extends Globals, Pick<ListOptions, "allNamespaces" | "since" | "until"> {
  phase?: ListOptions["phases"];
  label?: ListOptions["labels"];
  limit?: number;
}

export function list(options: ListFlags): Promise<void> {
  const { allNamespaces = false, phase: phases, label: labels, since, until } = options;
  const limit = options.limit ?? (stdout.isTerminal && !options.json ? ROWS_ON_A_TERMINAL : Infinity);
  return withClient(options, async (client) => {
    const runs = await Array.fromAsync(client.list({ allNamespaces, phases, labels, since, until, limit: limit + 1 }));
    if (runs.length === 0 && !options.json) return note("No runs found.");
    show(options, runs.slice(0, limit), (shown) => listView(shown, allNamespaces));
    if (runs.length > limit) note("There are more. Raise --limit to see them.");
  });
}
