import { trimPod } from "../../plugins/pod/trim.js";
import { stringifyJson } from "../../spec/json.js";
import {
  ATTEMPT_ANNOTATION,
  EXECUTION_ANNOTATION,
  FINALIZER,
  INSTALLATION_LABEL,
  isKind,
  POD,
  RUN_LABEL,
  RUN_UID_LABEL,
  VERSION_LABEL,
  type ObjectMeta,
  type Pod,
  type Resource,
} from "../../spec/kubernetes.js";
import type { Clock } from "../ports/clock.js";
import { HINT_BATCH_BYTES, type Hint, type HintChannel, type Listing } from "../ports/hints.js";
import type { Logger } from "../ports/logger.js";

const HEARTBEAT_MS = 3000;
/** Leaves room for the rest of the batch. */
const HINTS_BYTES = HINT_BATCH_BYTES - 1024;
const UNFLUSHED_BYTES = 2 * HINT_BATCH_BYTES;

export interface PublisherOptions {
  hints: HintChannel;
  clock: Clock;
  logger: Logger;
  /** For what we are removing ourselves: the echoes of that would be half of all hints. */
  isIgnored?: (resource: Resource) => boolean;
  /** Where it gives something, hints gather until then. */
  nextBeat?: () => Promise<void> | undefined;
}

/** Numbers the batches of one watcher, and makes each fit a message. */
export class HintPublisher {
  private sequence = 0;
  private gathered: string[] = [];
  private gatheredBytes = 0;
  private unflushedBytes = 0;
  private cancelHeartbeat: (() => void) | undefined;

  constructor(
    private readonly watcher: string,
    private readonly options: PublisherOptions,
  ) {}

  startHeartbeat(): void {
    const { clock } = this.options;
    this.cancelHeartbeat = clock.at(clock.now() + HEARTBEAT_MS, () => {
      this.startHeartbeat();
      this.send([]);
    });
  }

  /** What has gathered is dropped, as any hint may be. */
  stop(): void {
    this.cancelHeartbeat?.();
    this.gathered = [];
  }

  mark(listing: Listing): void {
    this.sendGathered();
    this.send([], listing);
  }

  /** It resolves late only when the channel has fallen behind. */
  async publish(sightings: Hint[]): Promise<void> {
    const { hints, logger, isIgnored, nextBeat } = this.options;
    for (const sighting of sightings) {
      if (sighting.resource?.metadata && isIgnored?.(sighting.resource)) continue;
      const fitted = fit(sighting, trim) ?? fit({ ...sighting, partial: true }, identify);
      if (!fitted) {
        logger.warn({ name: sighting.resource?.metadata?.name }, "Skipped a resource that cannot be read");
        continue;
      }
      if (this.gatheredBytes + fitted.bytes > HINTS_BYTES) this.sendGathered();
      this.gathered.push(fitted.text);
      this.gatheredBytes += fitted.bytes;
      this.unflushedBytes += fitted.bytes;
    }
    const beat = nextBeat?.();
    if (beat) void beat.then(() => this.sendGathered());
    else this.sendGathered();
    if (this.unflushedBytes < UNFLUSHED_BYTES) return;
    this.unflushedBytes = 0;
    await hints.flush();
  }

  private sendGathered(): void {
    if (this.gathered.length > 0) this.send(this.gathered.splice(0));
    this.gatheredBytes = 0;
  }

  private send(hints: string[], listing?: Listing): void {
    const head = stringifyJson({ watcher: this.watcher, sequence: ++this.sequence, listing });
    this.options.hints.publish(`${head.slice(0, -1)},"hints":[${hints.join(",")}]}`);
  }
}

/** Nothing where the reduced resource is too large, or too malformed to reduce. */
function fit(sighting: Hint, reduce: (resource: Resource) => Resource): { text: string; bytes: number } | undefined {
  try {
    const hint = { ...sighting, resource: reduce(sighting.resource) };
    const text = stringifyJson(hint);
    const bytes = Buffer.byteLength(text) + ",".length;
    return hint.resource.metadata.uid && bytes <= HINTS_BYTES ? { text, bytes } : undefined;
  } catch {
    return undefined;
  }
}

function trim(resource: Resource): Resource {
  if (isKind(resource, POD)) return trimPod(resource as Pod);
  // A pipeline needs no more of its Deployment, whose spec holds commands and variables.
  if (resource.metadata.labels?.[VERSION_LABEL] && !resource.metadata.annotations?.[ATTEMPT_ANNOTATION])
    return { ...identify(resource), status: resource.status };
  const { managedFields: _, ...metadata } = resource.metadata as ObjectMeta & { managedFields?: unknown };
  return { ...resource, metadata };
}

function identify({ apiVersion, kind, metadata }: Resource): Resource {
  const { name, namespace, uid, resourceVersion, generation, deletionTimestamp } = metadata;
  const labels = pick(metadata.labels, [INSTALLATION_LABEL, RUN_LABEL, RUN_UID_LABEL, VERSION_LABEL]);
  const annotations = pick(metadata.annotations, [EXECUTION_ANNOTATION, ATTEMPT_ANNOTATION]);
  const finalizers = metadata.finalizers?.filter((each) => each === FINALIZER);
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, uid, resourceVersion, generation, deletionTimestamp, labels, annotations, finalizers },
  };
}

function pick(record: Record<string, string> = {}, keys: string[]): Record<string, string> {
  return Object.fromEntries(Object.entries(record).filter(([key]) => keys.includes(key)));
}
