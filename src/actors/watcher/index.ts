import { INSTALLATION_LABEL, isKind, POD, type ResourceKind } from "../../spec/kubernetes.js";
import type { Cluster } from "../ports/cluster.js";
import { ListWatch } from "./list-watch.js";
import { HintPublisher, type PublisherOptions } from "./publisher.js";

export interface WatcherOptions extends PublisherOptions {
  cluster: Cluster;
  installation: string;
  /** Absent to watch the whole cluster. */
  namespaces?: string[];
  /**
   * For a take-over. Only the pods that have ended are listed until `relist` is called: the thousands that still run would
   * keep them waiting, and slow the loading of the very runs that have to be there to hear of them.
   */
  endedFirst?: boolean;
  /** Tells this watcher's batches from another's. By default, the time. */
  id?: string;
}

interface WatchedKind {
  kind: ResourceKind;
  /** Where to watch should the whole cluster be forbidden. */
  askedFor: Set<string>;
  byNamespace: boolean;
}

/** Turns what happens to this installation's resources into hints. It keeps none of them. */
export class Watcher {
  private readonly kinds = new Map<string, WatchedKind>();
  private readonly loops: ListWatch[] = [];
  private readonly publisher: HintPublisher;
  private stopped = false;

  constructor(private readonly options: WatcherOptions) {
    this.publisher = new HintPublisher(options.id ?? options.clock.now().toString(36), options);
  }

  /** Makes sure that resources of this kind in this namespace are seen. Cheap enough to call before each create. */
  watch({ apiVersion, kind }: ResourceKind, namespace?: string): void {
    if (this.stopped) return;
    const key = `${apiVersion}/${kind}`;
    let watched = this.kinds.get(key);
    if (!watched) {
      if (this.kinds.size === 0) this.publisher.startHeartbeat();
      watched = { kind: { apiVersion, kind }, askedFor: new Set(), byNamespace: false };
      this.kinds.set(key, watched);
      this.startKind(watched);
    }
    if (namespace === undefined || watched.askedFor.has(namespace)) return;
    watched.askedFor.add(namespace);
    if (watched.byNamespace) this.startLoop(watched.kind, namespace);
  }

  /** When the quietest watch last showed life. */
  get heardAt(): number {
    return this.loops.reduce((earliest, loop) => Math.min(earliest, loop.heardAt), this.options.clock.now());
  }

  /** Lists everything afresh, soon, while the watches go on. */
  relist(): void {
    for (const loop of this.loops) loop.relist();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.publisher.stop();
    for (const loop of this.loops) loop.stop();
    await Promise.all(this.loops.map((loop) => loop.ended));
  }

  private startKind(watched: WatchedKind): void {
    const { namespaces, logger } = this.options;
    if (namespaces) {
      for (const namespace of new Set(namespaces)) this.startLoop(watched.kind, namespace);
      return;
    }
    this.startLoop(watched.kind, undefined, () => {
      logger.info({ ...watched.kind }, "Not allowed to watch the whole cluster; watching each namespace that runs use");
      watched.byNamespace = true;
      for (const namespace of watched.askedFor) this.startLoop(watched.kind, namespace);
    });
  }

  private startLoop(kind: ResourceKind, namespace?: string, onForbidden?: () => void): void {
    const { cluster, clock, logger, installation } = this.options;
    const scope = namespace === undefined ? kind : { ...kind, namespace };
    const labels = { [INSTALLATION_LABEL]: installation };
    const loop = new ListWatch({ cluster, clock, logger, publisher: this.publisher, scope, labels, onForbidden });
    this.loops.push(loop);
    loop.start(this.options.endedFirst === true && isKind(kind, POD));
  }
}
