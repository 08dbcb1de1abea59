import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ClusterError, type ResourceRef } from "../../actors/ports/cluster.js";
import type { Logger } from "../../actors/ports/logger.js";
import { canonicalJson, parseJson, stringifyJson } from "../../spec/json.js";
import { POD, type Deployment, type Pod, type Resource } from "../../spec/kubernetes.js";
import { admit } from "./admission.js";
import { Feed, matches } from "./feed.js";
import type { Kubelet } from "./kubelet.js";

/** Tells the pods of this template from those of an earlier one. */
const TEMPLATE_ANNOTATION = "local.sortie.dev/template";
const RETRY_MS = 1000;

interface Stored {
  deployment: Deployment;
  template: string;
}

const keyOf = ({ namespace, name }: { namespace?: string; name?: string }): string => `${namespace}/${name}`;

/** Deployments, as far as pipelines need them. A worker starts only once the one that it replaces has gone. */
export class Deployments {
  readonly feed = new Feed();
  readonly #stored = new Map<string, Stored>();
  readonly #folder: string;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    private readonly directory: string,
    private readonly kubelet: Kubelet,
    private readonly logger: Logger,
    private readonly launchHold?: AbortSignal,
  ) {
    launchHold?.addEventListener("abort", () => this.wake());
    this.#folder = join(directory, "deployments");
    mkdirSync(this.#folder, { recursive: true });
    for (const file of readdirSync(this.#folder).filter((name) => name.endsWith(".json"))) {
      try {
        this.#publish(parseJson(readFileSync(join(this.#folder, file), "utf8")) as unknown as Stored);
      } catch (err) {
        // As after a power cut. Its pipeline makes it again.
        logger.warn({ err, file }, "Could not read a Deployment");
        rmSync(join(this.#folder, file));
      }
    }
  }

  find(ref: Pick<ResourceRef, "namespace" | "name">): Deployment | undefined {
    return this.#stored.get(keyOf(ref))?.deployment;
  }

  all(): Deployment[] {
    return Array.from(this.#stored.values(), ({ deployment }) => deployment);
  }

  create(deployment: Deployment): Deployment {
    const { metadata } = deployment;
    if (this.#stored.has(keyOf(metadata))) throw new ClusterError(409, `deployments "${metadata.name}" already exists`);
    this.#podOf(deployment, "");
    const identity = { uid: randomUUID(), generation: 1, creationTimestamp: new Date().toISOString() };
    return this.#save({
      deployment: { ...deployment, metadata: { ...metadata, ...identity } },
      template: randomUUID(),
    });
  }

  replace(next: Deployment): Deployment {
    const { name, resourceVersion } = next.metadata;
    const stored = this.#stored.get(keyOf(next.metadata));
    if (!stored) throw new ClusterError(404, `deployments "${name}" not found`);
    const { metadata, spec } = stored.deployment;
    if (metadata.resourceVersion !== resourceVersion)
      throw new ClusterError(409, `deployments "${name}" has been modified`);
    this.#podOf(next, "");
    const generation = metadata.generation! + Number(canonicalJson(spec) !== canonicalJson(next.spec));
    return this.#save({
      deployment: { ...next, metadata: { ...metadata, labels: next.metadata.labels, generation } },
      template: canonicalJson(spec.template) === canonicalJson(next.spec.template) ? stored.template : randomUUID(),
    });
  }

  /** It stays until its pods have gone. */
  delete(ref: ResourceRef): Deployment {
    const { deployment, template } = this.#stored.get(keyOf(ref))!;
    const metadata = { deletionTimestamp: new Date().toISOString(), ...deployment.metadata };
    return this.#save({ deployment: { ...deployment, metadata }, template });
  }

  /** Call it when any pod has changed. */
  wake(afterMs = 0): void {
    if (this.#timer || this.#closed || this.#stored.size === 0) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      const workers = this.kubelet.pods().filter(({ metadata }) => metadata.annotations?.[TEMPLATE_ANNOTATION]);
      for (const stored of this.#stored.values()) {
        try {
          this.#reconcile(stored, workers);
        } catch (err) {
          this.logger.warn({ err, name: stored.deployment.metadata.name }, "Could not start or stop a worker");
          this.wake(RETRY_MS);
        }
      }
    }, afterMs);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.feed.close();
  }

  #reconcile({ deployment, template }: Stored, workers: Pod[]): void {
    const { kubelet } = this;
    const { metadata, spec } = deployment;
    const wanted = metadata.deletionTimestamp ? 0 : spec.replicas;
    const pods = workers.filter((pod) =>
      matches(pod, { namespace: metadata.namespace, labels: spec.selector.matchLabels }),
    );
    const isCurrent = (pod: Pod): boolean =>
      pod.metadata.annotations![TEMPLATE_ANNOTATION] === template &&
      !pod.metadata.deletionTimestamp &&
      pod.status?.phase !== "Failed";
    const kept = new Set(pods.filter(isCurrent).slice(0, wanted));
    for (const pod of pods) if (!kept.has(pod)) kubelet.delete(kubelet.find(pod.metadata)!);
    const room = this.launchHold?.aborted === false ? 0 : wanted - pods.length;
    for (let count = 0; count < room; count++) kubelet.create(this.#podOf(deployment, template));
    if (!metadata.deletionTimestamp || pods.length > 0) return;
    rmSync(this.#pathOf(deployment), { force: true });
    this.#stored.delete(keyOf(metadata));
    this.feed.publish("deleted", (resourceVersion) => ({ ...deployment, metadata: { ...metadata, resourceVersion } }));
  }

  /** Throws where it cannot run here. */
  #podOf({ metadata: { namespace, name }, spec }: Deployment, template: string): Pod {
    const { metadata, spec: podSpec } = spec?.template ?? {};
    const annotations = { ...metadata?.annotations, [TEMPLATE_ANNOTATION]: template };
    const pod: Resource = {
      ...POD,
      metadata: { ...metadata, namespace, name: `${name}-${randomUUID().slice(0, 8)}`, annotations },
      spec: podSpec,
    };
    return admit(this.directory, pod);
  }

  #save(stored: Stored): Deployment {
    const path = this.#pathOf(stored.deployment);
    try {
      writeFileSync(`${path}.new`, stringifyJson(stored), { mode: 0o600 });
      renameSync(`${path}.new`, path);
    } catch (error) {
      throw new ClusterError(500, `The local backend cannot record the Deployment: ${(error as Error).message}`);
    }
    const deployment = this.#publish(stored);
    this.wake();
    return deployment;
  }

  #publish({ deployment: written, template }: Stored): Deployment {
    const deployment = this.feed.publish("changed", (resourceVersion) => ({
      ...written,
      metadata: { ...written.metadata, resourceVersion },
    }));
    this.#stored.set(keyOf(deployment.metadata), { deployment, template });
    return deployment;
  }

  #pathOf({ metadata }: Deployment): string {
    return join(this.#folder, `${metadata.uid}.json`);
  }
}
