import { API_VERSION, KINDS } from "../../spec/document.js";
import type { Resource } from "../../spec/kubernetes.js";
import type { Reply } from "../intake/request.js";
import type { Lease } from "../lease.js";
import { sleep } from "../ports/clock.js";
import { ClusterError } from "../ports/cluster.js";
import type { Hint, Listing } from "../ports/hints.js";
import type { InboxMessage } from "../ports/inbox.js";
import type { Sender } from "../ports/sender.js";
import type { Services } from "../services.js";
import { ListWatch } from "../watcher/list-watch.js";
import { Courier } from "./courier.js";
import { definitionsIn } from "./document.js";
import { Mirror } from "./mirror.js";

/** How often it looks for a CRD that is not installed, and for one that it may not read. */
const ABSENT_MS = 5000;
const FORBIDDEN_MS = 60_000;

/** Turns Sortie's custom resources into inbox messages, and their runs into statuses, for one term of leadership. */
export class Bridge {
  /** By uid. Only a resource with a live run, a rejection or work in hand has one. */
  private readonly mirrors = new Map<string, { namespace: string; mirror: Mirror }>();
  private readonly courier: Courier;
  private hasSaidForbidden = false;

  constructor(
    private readonly services: Services,
    sender: Sender,
    lease: Pick<Lease, "held">,
  ) {
    this.courier = new Courier(services, sender, lease);
  }

  /** Call it once the supervisor knows every live run. */
  start(): void {
    const { config, signal } = this.services;
    signal.addEventListener("abort", () => this.mirrors.forEach(({ mirror }) => mirror.wake()));
    for (const namespace of new Set(config.namespaces ?? [undefined])) {
      for (const kind of KINDS) void this.watch({ apiVersion: API_VERSION, kind, namespace });
    }
  }

  /** Of every inbox message, whoever sent it. */
  onAnswer(message: InboxMessage, reply: Reply | undefined): void {
    this.courier.hear(message, reply);
    if (!reply || !("duplicate" in reply) || reply.version === undefined || reply.duplicate) return;
    for (const { namespace, mirror } of this.mirrors.values()) {
      if (namespace === message.address[1]) mirror.onDefinition();
    }
  }

  private async watch(scope: Omit<Listing, "edge">): Promise<void> {
    const { cluster, clock, logger, signal } = this.services;
    await this.untilServed(scope);
    if (signal.aborted) return;
    logger.debug({ ...scope }, "watching custom resources");
    const publish = async (hints: Hint[]): Promise<void> => hints.forEach((hint) => this.sight(hint));
    const loop = new ListWatch({ cluster, clock, logger, scope, labels: {}, publisher: { publish, mark() {} } });
    signal.addEventListener("abort", () => loop.stop());
    loop.start(false);
  }

  /** An installation need have neither the CRDs nor the right to read them, so their absence is no fault. */
  private async untilServed(scope: Omit<Listing, "edge">): Promise<void> {
    const { cluster, clock, logger, signal } = this.services;
    while (!signal.aborted) {
      try {
        await cluster.list({ ...scope, labels: {} });
        return;
      } catch (error) {
        const isForbidden = error instanceof ClusterError && error.status === 403;
        if (isForbidden && !this.hasSaidForbidden) {
          this.hasSaidForbidden = true;
          const cure = "grant that, list the engine's own in `namespaces`, or set kubectl.enabled to false";
          logger.warn({ ...scope, error: error.message }, `not allowed to list Sortie's custom resources; ${cure}`);
        }
        await sleep(clock, isForbidden ? FORBIDDEN_MS : ABSENT_MS, signal);
      }
    }
  }

  private sight({ resource, gone }: Hint): Mirror {
    const { uid, namespace } = resource.metadata as Required<Resource["metadata"]>;
    const known = this.mirrors.get(uid)?.mirror;
    const { services, courier } = this;
    const mirror =
      known ?? new Mirror({ services, courier, definitionsFirst: (each) => this.definitionsFirst(each) }, resource);
    mirror.sight(resource, gone);
    if (!known) {
      this.mirrors.set(uid, { namespace, mirror });
      void mirror.run(() => this.mirrors.delete(uid));
    }
    return mirror;
  }

  /** Each kind has a watch of its own, so a run could otherwise overtake a definition that was applied before it. */
  private async definitionsFirst({ metadata, spec }: Resource): Promise<void> {
    const { api, cluster, signal } = this.services;
    const names = definitionsIn(spec);
    for (const name of names) {
      const ref = { apiVersion: API_VERSION, kind: "Definition", namespace: metadata.namespace!, name };
      const resource = await api.run("launch", metadata.uid!, signal, () => cluster.read(ref));
      if (!resource) continue;
      await this.sight({ resource }).caughtUp();
      definitionsIn(resource.spec, names);
    }
  }
}
