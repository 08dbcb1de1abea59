import * as fc from "fast-check";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Credentials } from "../../src/adapters/kubernetes/credentials.js";
import { connectKubernetes } from "../../src/adapters/kubernetes/index.js";
import { findTarget } from "../../src/adapters/kubernetes/kubeconfig.js";
import { readChanges } from "../../src/adapters/kubernetes/watch.js";
import { POD } from "../../src/spec/kubernetes.js";
import { kubeconfigOf, scratchFiles } from "../support/kubeconfig.js";

test("with no kubeconfig anywhere there is no fallback", () => {
  const HOME = dirname(scratchFiles()("other", ""));
  expect(() => findTarget(undefined, { HOME })).toThrow(`There is no kubeconfig at ${HOME}/.kube/config`);
  const inPod = { HOME, KUBERNETES_SERVICE_HOST: "127.0.0.1" };
  expect(() => findTarget(`${HOME}/absent`, inPod)).toThrow(`There is no kubeconfig at ${HOME}/absent`);
});

test.each<[string | object, RegExp]>([
  ["", /has no current context/],
  [{ "current-context": "gone" }, /has no context named "gone"/],
  [{ ...kubeconfigOf({}), clusters: null }, /has no cluster named "test"/],
  [{ ...kubeconfigOf({}, {}), users: [] }, /has no user named "test"/],
  [kubeconfigOf({ server: "host:6443" }), /must be a URL/],
  ["users:\n- user: {token: s3cret\n", /^\S+ is not valid YAML, at line \d+$/],
  ["users:\n- user: {token: *s3cret}\n", /^\S+ is not valid YAML/],
  ["users:\n- user: {token: [s3cret]}\n", /users\.0\.user\.token: .*expected string, received array$/],
])("the kubeconfig %j is refused with its cause", (content, cause) => {
  expect(() => findTarget(scratchFiles()("config", content))).toThrow(cause);
});

/** A server that knows of pods, and answers everything else as told. */
async function given(answer: (response: ServerResponse) => void) {
  const resources = [{ kind: "Pod", name: "pods", namespaced: true }];
  const server = createServer(({ url }, response) =>
    url === "/api/v1" ? response.end(JSON.stringify({ resources })) : answer(response),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const cluster = await connectKubernetes({ kubeconfig: scratchFiles()("config", kubeconfigOf({ server: address })) });
  onTestFinished(async () => {
    await cluster.close();
    server.close();
  });
  return cluster;
}

test.each<[string, (response: ServerResponse) => void, object]>([
  ["a 429", (it) => it.writeHead(429, { "retry-after": "3" }).end("Slow"), { status: 429, retryAfterMs: 3000 }],
  ["a gateway's 404", (it) => it.writeHead(404).end("<html>"), { status: 502 }],
  ["a login page", (it) => it.end("<html>"), { status: 0 }],
  ["half an answer", (it) => it.writeHead(200, { "content-length": 9 }).write("{", () => it.destroy()), { status: 0 }],
])("%s is an error, not a pod that is gone", async (_, answer, error) => {
  const cluster = await given(answer);
  const ref = { ...POD, namespace: "team", name: "p", uid: "u" };
  for (const method of ["read", "delete"] as const) {
    await expect(cluster[method](ref)).rejects.toMatchObject({ name: "ClusterError", ...error });
  }
});

test("ended pods are asked of the server's cache, and a list of them that has no end is given up", async () => {
  let asked: string | undefined;
  const cluster = await given((response) => {
    asked = response.req.url;
    const page = Buffer.alloc(1024 * 1024, " ");
    new Readable({
      read() {
        this.push(page);
      },
    }).pipe(response);
  });
  await expect(cluster.list({ ...POD, labels: {}, ended: true })).rejects.toThrow("the answer is longer than");
  expect(asked).toContain("resourceVersion=0");
});

test("the kubelet's complaint about a removed container is no part of its logs", async () => {
  const complaint = `rpc error: code = NotFound desc = an error occurred when try to find container "${"a1".repeat(32)}": not found`;
  const cluster = await given((response) => response.end(`héllo\n${complaint}`));
  const logs = await cluster.logs({ ...POD, namespace: "team", name: "p" }, { container: "main", follow: true });
  expect(await text(logs!)).toBe("héllo\n");
});

test("lines that wait for a slow reader reach it together", async () => {
  const lines = Array.from({ length: 200 }, (_, n) => `${n}\n`);
  const cluster = await given(async (response) => {
    for (const line of lines) await new Promise((sent) => response.write(line, () => setImmediate(sent)));
    response.end(written.resolve);
  });
  const written = Promise.withResolvers<void>();
  const logs = await cluster.logs({ ...POD, namespace: "team", name: "p" }, { container: "main", follow: true });
  await written.promise;
  const chunks = await Array.fromAsync(logs!);
  expect(Buffer.concat(chunks).toString()).toBe(lines.join(""));
  expect(chunks.length).toBeLessThan(20);
});

test("requests and streams have pools of their own, and only the first has a bound", async () => {
  const target = findTarget(scratchFiles()("config", kubeconfigOf({ server: "https://127.0.0.1:1" })));
  const { requests, streams } = (await new Credentials(target).current()).pools;
  expect([requests.maxSockets, streams.maxSockets]).toEqual([128, Infinity]);
});

test("a watch reads the same however its bytes are cut, past a bad line and up to its error", async () => {
  const resource = { metadata: { name: "☃", resourceVersion: "2" } };
  const lines = [
    JSON.stringify({ type: "ADDED", object: resource }),
    "{nonsense",
    JSON.stringify({ type: "MODIFIED", object: null }),
    JSON.stringify({ type: "BOOKMARK", object: { metadata: { resourceVersion: "3" } } }),
    JSON.stringify({ type: "DELETED", object: resource }),
    JSON.stringify({ type: "ERROR", object: { code: 504, message: "Timeout: Too large resource version: 9" } }),
  ];
  const bytes = Buffer.from(`${lines.join("\n")}\n`);
  const property = fc.asyncProperty(fc.array(fc.nat(bytes.length), { maxLength: 200, size: "max" }), async (cuts) => {
    const edges = [0, ...cuts.sort((a, b) => a - b)];
    const changes: unknown[] = [];
    const read = async () => {
      const chunks = Readable.from(edges.map((from, index) => bytes.subarray(from, edges[index + 1])));
      for await (const batch of readChanges(chunks)) changes.push(...batch);
    };
    await expect(read()).rejects.toMatchObject({ status: 410 });
    expect(changes).toEqual([
      { type: "changed", resource },
      { type: "bookmark", version: "3" },
      { type: "deleted", resource },
    ]);
  });
  await fc.assert(property, { seed: 1 });
});
