import { SortieError } from "../../client/errors.js";
import type { RunQuery } from "../../spec/queries.js";
import { explained, type Source } from "./source.js";
import { Thread } from "./thread.js";

/** One exported log, with no NATS and no cluster. It resolves once the whole of it has been replayed. */
export async function openFile(name: string, text: string): Promise<Source> {
  const thread = new Thread();
  const run = await thread.call("load", name, text).catch(async (error: SortieError) => {
    await thread.close();
    throw new SortieError(error.code, `${name}: ${error.message}`);
  });
  const check = (query: RunQuery): void => {
    if (query.namespace !== run.namespace || query.name !== run.name)
      throw new SortieError("NotFound", `${name} has only the run ${run.name}.`);
  };
  return {
    file: { name, run: { namespace: run.namespace, name: run.name } },
    async view(query) {
      check(query);
      return explained(await thread.call("view", name, query.path, query.at));
    },
    given(query) {
      check(query);
      return thread.call("given", name, query.path);
    },
    async *export(query) {
      check(query);
      yield Buffer.from(text);
    },
    close: () => thread.close(),
  };
}
