import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/index.js";
import { BUSYBOX, sharedCluster } from "../support/cluster.js";
import { eventually, startSortie, Workspace, type LogLine } from "../support/engine.js";
import { startKubelet } from "../support/kubelet.js";
import { startNats } from "../support/nats.js";

const TOKEN = "a-token-for-this-test-alone";

test("a standby serves the API, and finishes the work of a leader that is killed", { timeout: 180_000 }, async () => {
  const cluster = sharedCluster();
  const nats = await startNats();
  onTestFinished(() => nats.stop());
  const stateDir = mkdtempSync(join(tmpdir(), "sortie-replicas-"));
  onTestFinished(() => rmSync(stateDir, { recursive: true }));
  async function serve(until: string, log: LogLine[] = []) {
    const args = ["serve", "--nats", nats.url, "--kubeconfig", cluster.kubeconfig, "--state-dir", stateDir];
    const replica = await startSortie(args, { until, log, env: { SORTIE_HTTP_TOKEN: TOKEN } });
    onTestFinished(() => replica.stop());
    return replica;
  }

  const leader = await serve("leading");
  const client = await connect({ natsUrl: nats.url });
  onTestFinished(() => client.close());
  const space = await Workspace.on({ client });
  const kubelet = await startKubelet(cluster, { namespace: space.namespace, decide: () => ({ type: "run" }) });
  onTestFinished(() => kubelet.stop());
  const run = await space.submit({ image: BUSYBOX });
  await space.reaches(run, "Started.Running");

  const log: LogLine[] = [];
  await serve("standing by", log);
  const port = await eventually(() => log.find(({ httpPort }) => httpPort)!.httpPort as number);
  const isIn = (phase: string) =>
    eventually(async () => {
      const url = `http://127.0.0.1:${port}/api/runs/${run.namespace}/${run.name}`;
      const response = await fetch(url, { headers: { authorization: `Bearer ${TOKEN}` } });
      expect(await response.json()).toMatchObject({ phase });
    });
  await isIn("Running");

  await leader.kill();
  await kubelet.tell(kubelet.live()[0]!, { type: "succeed" });
  await isIn("Succeeded");
  await space.untilNoPods();
  expect(kubelet.seen.total).toBe(1);
});
