import { ClusterError, type ResourceRef } from "../../actors/ports/cluster.js";
import type { ResourceKind } from "../../spec/kubernetes.js";
import type { Api } from "./api.js";

interface Served {
  kind: string;
  /** The plural, or `plural/subresource`. */
  name: string;
  namespaced: boolean;
  verbs: string[];
}

/** Knows the path of every kind that the server has. */
export class Discovery {
  private readonly served = new Map<string, Served[]>();
  private readonly lookups = new Map<string, Promise<Served[]>>();

  constructor(private readonly api: Api) {}

  async collection({ apiVersion, kind }: ResourceKind, namespace: string | undefined): Promise<string> {
    const isIt = (each: Served): boolean => each.kind === kind && !each.name.includes("/");
    // A miss asks again, since a definition may have been installed meanwhile.
    const served = this.served.get(apiVersion)?.find(isIt) ?? (await this.lookUp(apiVersion)).find(isIt);
    if (!served) {
      throw new ClusterError(404, `The cluster has no kind ${kind} in ${apiVersion}; is its definition installed?`);
    }
    if (!served.namespaced) throw new ClusterError(422, `${kind} is cluster-scoped; only namespaced kinds can be run`);
    return `${groupPath(apiVersion)}${namespace === undefined ? "" : `/namespaces/${segment(namespace)}`}/${served.name}`;
  }

  async item(ref: ResourceRef): Promise<string> {
    return `${await this.collection(ref, ref.namespace)}/${segment(ref.name)}`;
  }

  async kinds(): Promise<ResourceKind[]> {
    const { groups } = await this.api.json<{ groups: { versions: { groupVersion: string }[] }[] }>({
      method: "GET",
      path: "/apis",
    });
    const kinds = new Map<string, ResourceKind>();
    // A group's preferred version comes first, and need not have all of its kinds.
    for (const [group, versions] of [[{ groupVersion: "v1" }], ...groups.map((each) => each.versions)].entries()) {
      for (const { groupVersion: apiVersion } of versions) {
        // A server behind the API server that is down must not hide the other groups.
        for (const { kind, name, namespaced, verbs } of await this.lookUp(apiVersion).catch(() => [])) {
          const isUsable = namespaced && !name.includes("/") && verbs.includes("list") && verbs.includes("delete");
          if (isUsable && !kinds.has(`${group} ${kind}`)) kinds.set(`${group} ${kind}`, { apiVersion, kind });
        }
      }
    }
    return [...kinds.values()];
  }

  private lookUp(apiVersion: string): Promise<Served[]> {
    let lookup = this.lookups.get(apiVersion);
    if (!lookup) {
      lookup = this.fetch(apiVersion).finally(() => this.lookups.delete(apiVersion));
      this.lookups.set(apiVersion, lookup);
    }
    return lookup;
  }

  private async fetch(apiVersion: string): Promise<Served[]> {
    try {
      const { resources } = await this.api.json<{ resources?: Served[] }>({
        method: "GET",
        path: groupPath(apiVersion),
      });
      if (resources) this.served.set(apiVersion, resources);
      return resources ?? [];
    } catch (error) {
      if (error instanceof ClusterError && error.status === 404) return [];
      throw error;
    }
  }
}

function groupPath(apiVersion: string): string {
  const parts = apiVersion.split("/");
  if (parts.length > 2) throw new ClusterError(422, `${JSON.stringify(apiVersion)} is not an apiVersion`);
  return `/${parts.length === 1 ? "api" : "apis"}/${parts.map(segment).join("/")}`;
}

/** The server decodes a path before it routes it, so encoding alone would not keep these from naming something else. */
function segment(name: string): string {
  if (/^\.{0,2}$|[/%]/.test(name)) throw new ClusterError(422, `${JSON.stringify(name)} is not a Kubernetes name`);
  return encodeURIComponent(name);
}
