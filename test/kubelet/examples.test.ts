import { afterAll, beforeAll, test, vi } from "vitest";
import { scratchDirectory } from "../store/support.js";
import { BUSYBOX, sharedCluster } from "../support/cluster.js";
import { startTestEngine, type TestEngine } from "../support/engine.js";
import { checkRelease, checkScoring } from "../support/examples.js";

vi.setConfig({ testTimeout: 240_000 });

const cluster = sharedCluster();
const path = scratchDirectory();
let engine: TestEngine;
beforeAll(async () => {
  const config = { store: { directory: { path, volume: { hostPath: { path } } } } };
  engine = await startTestEngine({ kubeconfig: cluster.kubeconfig, config });
});
afterAll(() => engine?.stop());

const stage = async () => ({ client: engine.client, namespace: await cluster.namespace(), image: BUSYBOX });

test.concurrent("release.yaml", async () => checkRelease(await stage()));

test.concurrent("scoring.yaml", async () => checkScoring(await stage(), { size: 8, mustSucceed: 0.8 }));
