import { createHash } from "node:crypto";
import { stringifyJson } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import { QueryError, STORE_FULL, type Api, type Queries } from "../../spec/queries.js";
import { checkDocument } from "../../spec/read.js";
import { definitionRef } from "../../spec/workflow/schema.js";
import { cleanUp } from "../cleanup.js";
import { summaryOf } from "../definitions.js";
import { itemPartKey } from "../effects/identity.js";
import { gateAt } from "../intake/signal.js";
import { objectionToRecovery } from "../intake/submit.js";
import type { Services } from "../services.js";
import { standingOf } from "../strays.js";
import type { Supervisor } from "../supervisor.js";
import { downloadsOf } from "./downloads.js";
import { inspectionQueries } from "./inspection.js";
import { lister } from "./list.js";
import { previewRecovery } from "./recovery.js";
import { removeRun } from "./remove.js";
import { RunReader } from "./runs.js";
import { getExecution, getSummary } from "./summaries.js";
import { uploadsTo } from "./uploads.js";

export function createApi(services: Services, supervisor: Supervisor): Api {
  const reader = new RunReader(services, supervisor);
  return { queries: queriesOf(reader), downloads: downloadsOf(reader) };
}

function queriesOf(reader: RunReader): Queries {
  const { values, pools, definitions, cache, retention, capacity } = reader.services;
  const cacheEntries: Queries["cacheEntries"] = async ({ namespace, run }) => {
    const entries = [];
    for await (const entry of cache.list(namespace)) if ((run ?? entry.run) === entry.run) entries.push(entry);
    return entries;
  };
  const get: Queries["get"] = (query) => getSummary(reader, query);
  return {
    get,
    list: lister(reader, get),
    execution: (query) => getExecution(reader, query),
    ...inspectionQueries(reader),
    document: (query) => reader.read(query, (run) => run.accepted.document),

    async gate(query) {
      const found = await reader.read(query, (run) => gateAt(run, String(query.node)));
      if (found && "code" in found)
        throw new QueryError(found.code === "NotFound" ? found.code : "Invalid", found.message);
      return { known: found !== undefined, type: found?.type };
    },

    async previewRecovery(query) {
      const objection = objectionToRecovery(await get(query));
      if (objection !== undefined) throw new QueryError("Invalid", objection);
      const document = checkDocument(query.document);
      if (document.kind === "Definition")
        throw new QueryError("Invalid", "a definition is no run, so it recovers none");
      return previewRecovery(reader.services, await reader.read(query, (run) => run), document);
    },

    definitions: ({ namespace }) => definitions.list(namespace),

    async definition({ namespace, ref }) {
      const found = definitionRef.safeParse(ref).success ? await definitions.find(namespace, ref) : undefined;
      if (!found) throw new QueryError("NotFound", `there is no definition ${ref} in the namespace ${namespace}`);
      return { ...summaryOf(found), spec: found.spec };
    },

    remove: (query) => removeRun(reader, query),

    cacheEntries,

    async evict({ namespace, keys, run }) {
      const chosen = (await cacheEntries({ namespace, run })).filter((entry) => keys?.includes(entry.key) ?? true);
      for (const { key } of chosen) await cache.evict(namespace, key);
      return { evicted: chosen.length };
    },

    async storeItems({ namespace, items }) {
      const content = Buffer.from(stringifyJson(items));
      if (!Array.isArray(items) || content.length > LIMITS.itemPartBytes) {
        throw new QueryError("Invalid", `a part is a list of at most ${LIMITS.itemPartBytes / 1024} KiB`);
      }
      if (capacity?.isFull) throw new QueryError("Unavailable", STORE_FULL);
      const part = createHash("sha256").update(content).digest("hex");
      await retention.data.use(itemPartKey(namespace, part), { loose: true });
      await values.write(itemPartKey(namespace, part), content);
      return { part };
    },

    upload: uploadsTo(reader.services),

    cleanup({ namespace, dryRun, finalizers }) {
      const { services } = reader;
      const { cluster, clock, installation, config, watcher } = services;
      const namespaces = namespace === "_" ? config.namespaces : [namespace];
      const site = { cluster, clock, installation, namespaces, used: watcher.all };
      return cleanUp(
        { ...site, standingOf: (owner) => standingOf(services, owner) },
        { dryRun: !!dryRun, finalizers: !!finalizers },
      );
    },

    pools: async () => [...pools.configured.values()].map((pool) => pool.summary()),

    async resizePool({ name, size }) {
      const pool = pools.configured.get(name);
      if (!pool) throw new QueryError("NotFound", pools.describeUnknown(name));
      if (!Number.isSafeInteger(size) || size < 0)
        throw new QueryError("Invalid", "a pool's size is a whole number, 0 or more");
      await pool.resize(size);
      return pool.summary();
    },
  };
}
