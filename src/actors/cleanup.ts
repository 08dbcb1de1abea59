import pLimit from "p-limit";
import {
  DEPLOYMENT,
  FINALIZER,
  INSTALLATION_LABEL,
  isKind,
  POD,
  type Resource,
  type ResourceKind,
} from "../spec/kubernetes.js";
import type { CleanedResource, CleanupOptions, CleanupReport } from "../spec/queries.js";
import { messageOf } from "../spec/text.js";
import { nameFor, ownerOf, pipelineOf, type AttemptId, type PipelineId } from "./effects/identity.js";
import { sleep, type Clock } from "./ports/clock.js";
import { ClusterError, listAll, type Cluster } from "./ports/cluster.js";

const CALLS_AT_ONCE = 16;
const TRIES = 5;

export interface Site {
  cluster: Cluster;
  clock: Clock;
  /** Absent to look at every installation, which only a dry run may. */
  installation?: string;
  /** Absent for the whole cluster. */
  namespaces?: string[];
  /** Where runs are known to have made something. Without it, any kind that cannot be listed may hide some. */
  used?: (ResourceKind & { namespace: string })[];
  /** Asked only after the resource was listed. */
  standingOf(owner: AttemptId | PipelineId): Promise<CleanedResource["standing"]>;
}

/** Looks through every kind, since a log that has lost runs has lost their kinds too. One failure does not end it. */
export async function cleanUp(site: Site, options: CleanupOptions): Promise<CleanupReport> {
  const limit = pLimit(CALLS_AT_ONCE);
  const report: CleanupReport = { resources: [], unlisted: [] };
  const kinds = [POD, DEPLOYMENT, ...(site.used ?? []), ...(await site.cluster.kinds())]
    .filter((each, at, all) => all.findIndex((other) => isKind(each, other)) === at)
    .map(({ apiVersion, kind }) => ({ apiVersion, kind }));
  // One object may be served in two groups or versions.
  const found = new Map<string, Resource>();

  async function look(kind: ResourceKind, namespace: string | undefined): Promise<void> {
    const labels = { [INSTALLATION_LABEL]: site.installation ?? (true as const) };
    try {
      await patiently(site, async () => {
        for await (const resource of listAll(site.cluster, { ...kind, namespace, labels }))
          found.set(resource.metadata.uid!, resource);
      });
    } catch (error) {
      const status = error instanceof ClusterError ? error.status : undefined;
      const uses = site.used?.filter((each) => isKind(each, kind) && (namespace ?? each.namespace) === each.namespace);
      // What the engine may not list and has never used, it cannot have made.
      if (status === 403 && uses && (namespace === undefined || uses.length === 0)) {
        for (const use of uses) await look(kind, use.namespace);
      } else if (status !== 404) report.unlisted.push({ ...kind, namespace, error: messageOf(error) });
    }
  }

  const places = kinds.flatMap((kind) => (site.namespaces ?? [undefined]).map((namespace) => ({ kind, namespace })));
  await limit.map(places, ({ kind, namespace }) => look(kind, namespace));
  report.resources = (await limit.map([...found.values()], (resource) => clean(site, options, resource))).flat();
  return report;
}

async function clean(
  site: Site,
  { dryRun, finalizers }: CleanupOptions,
  resource: Resource,
): Promise<CleanedResource[]> {
  const { cluster } = site;
  const { apiVersion, kind, metadata } = resource;
  const installation = metadata.labels![INSTALLATION_LABEL]!;
  const owner = ownerOf(resource, installation) ?? pipelineOf(resource, installation);
  const isHeld = metadata.finalizers?.includes(FINALIZER) === true;
  // Under another name it is a worker, which goes with its Deployment, or somebody's copy.
  const isMade = owner !== undefined && metadata.name === nameFor(owner);
  const action = isMade && !finalizers && !metadata.deletionTimestamp ? "delete" : "release";
  if (action === "release" && !isHeld) return [];
  const ref = { apiVersion, kind, namespace: metadata.namespace!, name: metadata.name! };
  const entry: CleanedResource = { ...ref, installation, standing: "unknown", action };
  try {
    if (owner) entry.standing = await site.standingOf(owner);
    if (entry.standing === "live" && !finalizers) return [];
    if (dryRun) return [entry];
    if (action === "delete") await patiently(site, () => cluster.delete({ ...ref, uid: metadata.uid! }));
    if (isHeld) await patiently(site, () => cluster.release({ ...ref, uid: metadata.uid! }));
    return [entry];
  } catch (error) {
    return [{ ...entry, error: messageOf(error) }];
  }
}

/** The API server asks for a pause when it is busy, and for a kind that was only just installed. */
async function patiently({ clock }: Site, call: () => Promise<unknown>): Promise<unknown> {
  for (let tried = 1; ; tried++) {
    try {
      return await call();
    } catch (error) {
      if (tried === TRIES || !(error instanceof ClusterError && error.retryAfterMs)) throw error;
      await sleep(clock, error.retryAfterMs);
    }
  }
}
