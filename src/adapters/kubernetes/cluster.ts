import {
  ClusterError,
  WATCH_QUIET_MS,
  type Amendment,
  type Change,
  type Cluster,
  type ExactRef,
  type LogOptions,
  type Page,
  type ResourceRef,
  type Selection,
} from "../../actors/ports/cluster.js";
import { FINALIZER, POD, type Resource, type ResourceKind } from "../../spec/kubernetes.js";
import type { Api } from "./api.js";
import { Discovery } from "./discovery.js";
import { readChanges } from "./watch.js";

const PAGE_SIZE = 500;
const UNPAGED_BYTES = 32 * 1024 * 1024;
const RELEASE_TRIES = 5;
const EVENT = { apiVersion: "v1", kind: "Event" };

interface List<Item> {
  items: Item[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

interface Event extends Resource {
  reason?: string;
  message?: string;
  firstTimestamp?: string | null;
  eventTime?: string | null;
}

export class KubernetesCluster implements Cluster {
  private readonly paths: Discovery;

  constructor(private readonly api: Api) {
    this.paths = new Discovery(api);
  }

  /** Fails unless the server is there and knows us, and lets us list the pods of the namespace, if one is given. */
  async check(namespace?: string): Promise<void> {
    const pods = await this.paths.collection(POD, namespace);
    if (namespace !== undefined) await this.api.send({ method: "GET", path: `${pods}?limit=1` });
  }

  async create(resource: Resource): Promise<Resource> {
    return this.write("POST", await this.paths.collection(resource, resource.metadata.namespace ?? ""), resource);
  }

  async replace(resource: Resource): Promise<Resource> {
    const { namespace = "", name = "" } = resource.metadata;
    return this.write("PUT", await this.paths.item({ ...resource, namespace, name }), resource);
  }

  async read(ref: ResourceRef): Promise<Resource | undefined> {
    try {
      return await this.api.json({ method: "GET", path: await this.paths.item(ref) });
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  async delete(ref: ExactRef): Promise<Resource | undefined> {
    const body = {
      preconditions: { uid: ref.uid },
      propagationPolicy: ref.kind === POD.kind ? undefined : "Foreground",
    };
    try {
      const answer = await this.api.json<Resource>({ method: "DELETE", path: await this.paths.item(ref), body });
      // What went at once is answered with its last state, or with a bare Status.
      return answer.metadata.finalizers?.length || answer.metadata.deletionGracePeriodSeconds ? answer : undefined;
    } catch (error) {
      if (hasStatus(error, 404) || (hasStatus(error, 409) && !(await this.readExactly(ref)))) return undefined;
      throw error;
    }
  }

  /** A JSON Patch removes by position. Ours is nearly always first, so that is tried without a read. */
  async release(ref: ExactRef): Promise<void> {
    for (let position = 0, tries = 1; position >= 0; tries++) {
      const finalizer = `/metadata/finalizers/${position}`;
      const body = [
        { op: "test", path: "/metadata/uid", value: ref.uid },
        { op: "test", path: finalizer, value: FINALIZER },
        { op: "remove", path: finalizer },
      ];
      try {
        await this.api.send({ method: "PATCH", path: await this.paths.item(ref), body });
        return;
      } catch (error) {
        if (hasStatus(error, 404)) return;
        if (!(hasStatus(error, 422) || hasStatus(error, 409)) || tries === RELEASE_TRIES) throw error;
        position = (await this.readExactly(ref))?.metadata.finalizers?.indexOf(FINALIZER) ?? -1;
      }
    }
  }

  async amend(ref: ResourceRef, version: string, change: Amendment): Promise<Resource> {
    const item = await this.paths.item(ref);
    const [path, field, value] =
      "status" in change
        ? [`${item}/status`, "/status", change.status]
        : [item, "/metadata/finalizers", change.finalizers];
    const body = [
      { op: "replace", path: "/metadata/resourceVersion", value: version },
      { op: "add", path: field, value },
    ];
    return this.api.json({ method: "PATCH", path, body });
  }

  async list(selection: Selection, next?: string): Promise<Page> {
    // Looking for the few that have ended takes seconds in etcd. Version 0 asks the server's cache, which has no pages.
    const fromCache = selection.ended && next === undefined;
    const path = await this.select(selection, {
      limit: PAGE_SIZE,
      continue: next,
      resourceVersion: fromCache ? 0 : undefined,
    });
    const { items, metadata } = await this.api.json<List<Omit<Resource, "apiVersion" | "kind">>>({
      method: "GET",
      path,
      mostBytes: fromCache ? UNPAGED_BYTES : undefined,
    });
    const { apiVersion, kind } = selection;
    return {
      items: (items ?? []).map((item) => ({ apiVersion, kind, ...item })),
      version: metadata.resourceVersion,
      next: metadata.continue || undefined,
    };
  }

  async *watch(selection: Selection, version: string, signal: AbortSignal): AsyncIterable<Change[]> {
    const parameters = { resourceVersion: version, allowWatchBookmarks: true, timeoutSeconds: WATCH_QUIET_MS / 1000 };
    try {
      const { chunks } = await this.api.stream(await this.select(selection, { watch: true, ...parameters }), signal);
      yield* readChanges(chunks);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  async logs(pod: ResourceRef, options: LogOptions): Promise<AsyncIterable<Uint8Array> | undefined> {
    const { container, follow, tailLines, signal } = options;
    const path = `${await this.paths.item(pod)}/log?${query({ container, follow, tailLines })}`;
    try {
      const { status, chunks } = await this.api.stream(path, signal);
      if (status !== 204) return unlessDropped(chunks);
      // A pod that has no node yet. Reading to the end gives the connection back.
      await chunks[Symbol.asyncIterator]().next();
    } catch (error) {
      // A container that has not started is a 400.
      if (!hasStatus(error, 400) && !hasStatus(error, 404)) throw error;
    }
    return undefined;
  }

  async warnings(ref: ExactRef): Promise<string[]> {
    const parameters = query({ fieldSelector: `type=Warning,involvedObject.uid=${ref.uid}`, limit: PAGE_SIZE });
    const path = `${await this.paths.collection(EVENT, ref.namespace)}?${parameters}`;
    const { items } = await this.api.json<List<Event>>({ method: "GET", path });
    const time = (event: Event): number =>
      Date.parse(event.firstTimestamp ?? event.eventTime ?? event.metadata.creationTimestamp ?? "");
    return (items ?? []).sort((a, b) => time(a) - time(b)).map(({ reason, message }) => `${reason}: ${message}`);
  }

  kinds(): Promise<ResourceKind[]> {
    return this.paths.kinds();
  }

  async close(): Promise<void> {
    this.api.close();
  }

  private async write(method: "POST" | "PUT", path: string, body: Resource): Promise<Resource> {
    try {
      return await this.api.json({ method, path: `${path}?fieldValidation=Strict`, body });
    } catch (error) {
      // A misspelt or mistyped field comes as 400, like a webhook's denial, but no later try can pass.
      const isMalformed = hasStatus(error, 400) && error.message.includes("cannot be handled as a");
      throw isMalformed ? new ClusterError(422, error.message) : error;
    }
  }

  private async readExactly(ref: ExactRef): Promise<Resource | undefined> {
    const resource = await this.read(ref);
    return resource?.metadata.uid === ref.uid ? resource : undefined;
  }

  private async select(selection: Selection, parameters: Parameters): Promise<string> {
    const labelSelector = Object.entries(selection.labels).map(([key, value]) =>
      value === true ? key : `${key}=${value}`,
    );
    const collection = await this.paths.collection(selection, selection.namespace);
    const fieldSelector = selection.ended ? "status.phase!=Pending,status.phase!=Running" : undefined;
    return `${collection}?${query({ labelSelector: labelSelector.join(","), fieldSelector, ...parameters })}`;
  }
}

/** A kubelet that has dropped a container's logs answers 200, with this in their place. */
const DROPPED_LOGS = /^unable to retrieve container logs for [\w-]+:\/\/[0-9a-f]+$/;

/** And one that was following a container when it was removed ends the stream with this. */
const REMOVED_CONTAINER = /rpc error: code = NotFound desc = [^\n]{0,100}[0-9a-f]{64}[^\n]{0,30}$/;

async function* unlessDropped(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let isFirst = true;
  for await (const chunk of chunks) {
    if (isFirst && DROPPED_LOGS.test(Buffer.from(chunk).toString()))
      throw new ClusterError(410, "the node has already dropped the container's logs");
    isFirst = false;
    const complaint = REMOVED_CONTAINER.exec(Buffer.from(chunk.subarray(-256)).toString("latin1"))?.[0] ?? "";
    if (chunk.length > complaint.length) yield chunk.subarray(0, chunk.length - complaint.length);
  }
}

type Parameters = Record<string, string | number | boolean | undefined>;

function query(parameters: Parameters): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return new URLSearchParams(given.map(([key, value]): [string, string] => [key, String(value)])).toString();
}

function hasStatus<Status extends number>(error: unknown, status: Status): error is ClusterError & { status: Status } {
  return error instanceof ClusterError && error.status === status;
}
