import { expect, test } from "vitest";
import { POD } from "../../src/spec/kubernetes.js";
import { clusterContract, contractFate } from "../support/cluster-contract.js";
import { FakeCluster } from "../support/fake-cluster.js";

clusterContract("The fake cluster", {
  open: async () => ({ cluster: new FakeCluster({ decide: contractFate, pageSize: 1 }), namespace: "team" }),
  logs: true,
  otherKinds: true,
});

const pod = { ...POD, metadata: { name: "p", namespace: "team" }, spec: { containers: [{ name: "main" }] } };

test("a failed call takes no effect, and one whose answer is lost does", async () => {
  const cluster = new FakeCluster();
  cluster.failNext("create");
  cluster.loseNextAnswer("create");
  await expect(cluster.create(pod)).rejects.toMatchObject({ status: 500 });
  expect(cluster.pods()).toHaveLength(0);
  await expect(cluster.create(pod)).rejects.toMatchObject({ status: 0 });
  expect(cluster.pods()).toHaveLength(1);
  expect(cluster.calls.create).toBe(2);
});

test("a held call takes effect when it is let go", async () => {
  const cluster = new FakeCluster();
  const held = cluster.holdNext("create");
  const creating = cluster.create(pod);
  const letGo = await held;
  expect(cluster.pods()).toHaveLength(0);
  letGo();
  await creating;
  expect(cluster.pods()).toHaveLength(1);
});
