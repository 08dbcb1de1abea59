import { SortieError } from "../../client/errors.js";
import { count } from "../../client/wording.js";
import { cacheView, definitionsView, definitionView } from "../terminal/node-views.js";
import { note, show, withClient, type Globals } from "./shared.js";

export function definitions(ref: string | undefined, options: Globals): Promise<void> {
  return withClient(options, async (client) => {
    if (ref !== undefined) return show(options, await client.definition(ref), definitionView);
    const all = await client.definitions();
    if (all.length > 0 || options.json) show(options, all, definitionsView);
    else note("There are no definitions. `sortie run FILE` stores a document of the kind Definition.");
  });
}

export function cache(
  action: "list" | "evict",
  keys: string[],
  options: Globals & { run?: string; all?: boolean },
): Promise<void> {
  const { run, all } = options;
  if (action === "list") {
    if (keys.length > 0 || all) throw new SortieError("Invalid", "Keys and --all are for `sortie cache evict`.");
    return withClient(options, async (client) => {
      const entries = await client.cacheEntries({ run });
      if (entries.length > 0 || options.json) show(options, entries, cacheView);
      else note(run === undefined ? "The cache is empty." : `The cache has nothing from ${run}.`);
    });
  }
  if ([keys.length > 0, run !== undefined, all].filter(Boolean).length !== 1)
    throw new SortieError("Invalid", "Say what to evict with exactly one of KEY..., --run RUN and --all.");
  return withClient(options, async (client) => {
    const evicted = await client.evict(all ? { all } : run === undefined ? { keys } : { run });
    const tally = `${count(evicted)} ${evicted === 1 ? "entry" : "entries"}`;
    if (evicted < new Set(keys).size)
      throw new SortieError("NotFound", `Evicted ${tally}. \`sortie cache\` does not list the other keys.`);
    show(options, { evicted }, () => [`Evicted ${tally}.`]);
  });
}
