import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import type { Cluster, LogOptions } from "../../src/actors/ports/cluster.js";
import { openLocalCluster } from "../../src/adapters/local/index.js";
import { listProcesses } from "../../src/adapters/local/spawner/processes.js";
import { podVerdict } from "../../src/plugins/pod/index.js";
import { FINALIZER, POD, type Container, type Pod, type PodSpec } from "../../src/spec/kubernetes.js";

export const logger = { debug() {}, info() {}, warn() {}, error() {} };
export const EVERYTHING = { ...POD, labels: {} };

export const until = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 30_000, interval: 5 });
export const isAlive = (pid: number) => listProcesses().some((each) => each.pid === pid);
export const untilDead = (pid: number) => until(() => expect(isAlive(pid)).toBe(false));

export const sh = (script: string, more: Partial<Container> = {}): Container => ({
  name: "main",
  command: ["sh", "-c", script.replaceAll("$", () => "$$")],
  ...more,
});
export const waitFor = (file: string) => `until [ -e ${file} ]; do sleep 0.02; done`;

export const refOf = ({ metadata }: Pod) => ({
  ...POD,
  namespace: metadata.namespace!,
  name: metadata.name!,
  uid: metadata.uid!,
});
export const exitOf = (pod: Pod, index = 0) => pod.status?.containerStatuses?.[index]?.state?.terminated;
export const verdictOf = (pod: Pod) => podVerdict(pod, Date.now());

/** A place for the backend, and a working directory through which tasks and the test talk. */
export function workspace(backend = "pods") {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "sortie-local-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  let count = 0;
  const path = (name: string) => join(root, name);
  const read = (name: string) => (existsSync(path(name)) ? readFileSync(path(name), "utf8") : "");

  const pod = (main: Container, spec: Partial<PodSpec> = {}, annotations = {}): Pod => ({
    ...POD,
    metadata: {
      namespace: "default",
      name: `pod-${count++}`,
      finalizers: [FINALIZER],
      annotations: { "sortie.dev/working-directory": root, ...annotations },
    },
    spec: { restartPolicy: "Never", ...spec, containers: [main, ...(spec.containers ?? [])] },
  });

  async function pidIn(name: string) {
    await until(() => expect(read(name)).toMatch(/\n$/));
    return Number(read(name));
  }

  async function open() {
    const cluster = await openLocalCluster({ directory: path(backend), logger });
    onTestFinished(() => cluster.close());
    return { cluster, ...conveniences(cluster) };
  }

  return { root, directory: path(backend), path, read, pod, pidIn, open };
}

function conveniences(cluster: Cluster) {
  const create = async (pod: Pod) => (await cluster.create(pod)) as Pod;
  const current = async (pod: Pod) => (await cluster.read(refOf(pod))) as Pod;
  const reaches = (pod: Pod, phase: RegExp) =>
    until(async () => {
      const now = await current(pod);
      expect(now.status?.phase).toMatch(phase);
      return now;
    });
  const ended = (pod: Pod) => reaches(pod, /Succeeded|Failed/);
  async function logs(pod: Pod, options: Partial<LogOptions> = {}) {
    const stream = await cluster.logs(refOf(pod), { container: "main", ...options });
    return stream && textOf(stream);
  }
  return { create, current, reaches, ended, logs, run: async (pod: Pod) => ended(await create(pod)) };
}

export async function textOf(stream: AsyncIterable<Uint8Array>) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return Buffer.concat(chunks).toString();
}
