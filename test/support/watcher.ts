import { onTestFinished, vi } from "vitest";
import type { HintBatch } from "../../src/actors/ports/hints.js";
import { Watcher, type WatcherOptions } from "../../src/actors/watcher/index.js";
import { INSTALLATION_LABEL, POD, type Pod } from "../../src/spec/kubernetes.js";
import { BUSYBOX } from "./cluster.js";

export function podOf(installation: string, namespace: string, name: string): Pod {
  return {
    ...POD,
    metadata: { name, namespace, labels: { [INSTALLATION_LABEL]: installation } },
    spec: { restartPolicy: "Never", containers: [{ name: "main", image: BUSYBOX, command: ["true"] }] },
  };
}

/** A watcher that stops with the test, and what it has published. */
export function recordedWatcher(options: Omit<WatcherOptions, "hints" | "logger">) {
  const batches: HintBatch[] = [];
  const channel = {
    publish: (batch: string) => void batches.push(JSON.parse(batch)),
    flush: vi.fn(async () => {}),
    subscribe() {},
  };
  const logger = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const watcher = new Watcher({ ...options, hints: channel, logger });
  onTestFinished(() => watcher.stop());

  /** One line for each hint and each edge of a list. */
  const transcript = () =>
    batches.flatMap(({ hints, listing }) => [
      ...hints.map(({ resource, gone }) => {
        const state = gone ? "gone" : (resource as Pod).status?.phase;
        return `${resource.metadata.name} ${state}`;
      }),
      ...(listing ? [listing.namespace ? `${listing.edge} ${listing.namespace}` : listing.edge] : []),
    ]);
  return { watcher, batches, channel, logger, transcript, hints: () => batches.flatMap((each) => each.hints) };
}
