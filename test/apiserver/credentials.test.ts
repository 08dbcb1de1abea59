import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { request } from "node:https";
import { connect, createServer as createTcpServer, type AddressInfo } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Api } from "../../src/adapters/kubernetes/api.js";
import { connectKubernetes } from "../../src/adapters/kubernetes/index.js";
import { findTarget, type Target } from "../../src/adapters/kubernetes/kubeconfig.js";
import { sharedCluster } from "../support/cluster.js";
import { allowPods, behindProxy, kubeconfigOf, podAdminToken, scratchFiles } from "../support/kubeconfig.js";

const shared = sharedCluster();
const { server, token } = shared.api;
const port = Number(new URL(server).port);
const ca = readFileSync(shared.caFile);
const trusted = { server, "certificate-authority": shared.caFile };
const base64 = (data: Buffer | string) => Buffer.from(data).toString("base64");

/** Gives a function that asks the server who we are. */
function identityOf(target: Target) {
  const api = new Api(target);
  onTestFinished(() => api.close());
  const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
  return async () => (await api.json<any>({ method: "POST", path, body: {} })).status.userInfo;
}

function given(cluster: object, user: object, write = scratchFiles()) {
  return identityOf(findTarget(write("config", kubeconfigOf(cluster, user))));
}

function certificateFor(name: string) {
  const write = scratchFiles();
  const [key, certificate] = [write("key", ""), write("certificate", "")];
  const signer = ["-CA", join(shared.directory, "client-ca.crt"), "-CAkey", join(shared.directory, "sa.key")];
  const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key];
  const signingRequest = execFileSync("openssl", ["req", ...newKey, "-subj", `/CN=${name}`], { stdio: "pipe" });
  execFileSync("openssl", ["x509", "-req", ...signer, "-set_serial", "1", "-out", certificate], {
    input: signingRequest,
    stdio: "pipe",
  });
  return { clientCertificateData: readFileSync(certificate, "utf8"), clientKeyData: readFileSync(key, "utf8") };
}

/** A plugin beside the kubeconfig, which prints what it is told to and records each call. */
function givenPlugin(status: object) {
  const write = scratchFiles();
  const calls = write("calls", "");
  const offer = (status: object) => write("answer", { kind: "ExecCredential", status });
  write("plugin", '#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$CALLS"\ncat "$1"\n');
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: "./plugin",
    args: [offer(status)],
    env: [{ name: "CALLS", value: calls }],
    provideClusterInfo: true,
  };
  const recorded = () => readFileSync(calls, "utf8").trim().split("\n");
  return { whoAmI: given(trusted, { exec }, write), offer, calls: () => recorded().map((line) => JSON.parse(line)) };
}

async function listen(server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function skipAhead(ms: number) {
  vi.setSystemTime(Date.now() + ms);
  onTestFinished(() => void vi.useRealTimers());
}

test.each([
  ["CA data", { server, "certificate-authority-data": base64(ca) }],
  ["no verification", { server, "insecure-skip-tls-verify": true }],
  ["a server name", { ...trusted, "tls-server-name": "kubernetes.default" }],
])("a token works with %s", async (_, cluster) => {
  expect(await given(cluster, { token })()).toMatchObject({ username: "admin" });
});

test("a client certificate works as data, and as files beside the kubeconfig", async () => {
  const { clientCertificateData: certificate, clientKeyData: key } = certificateFor("ada");
  const data = { "client-certificate-data": base64(certificate), "client-key-data": base64(key) };
  expect(await given(trusted, data)()).toMatchObject({ username: "ada" });

  const write = scratchFiles();
  for (const [name, content] of Object.entries({ ca, certificate, key })) write(name, content);
  const files = { "client-certificate": "certificate", "client-key": "./key" };
  expect(await given({ server, "certificate-authority": "ca" }, files, write)()).toMatchObject({ username: "ada" });
});

test("a token file is read again after a 401", async () => {
  const write = scratchFiles();
  write("token", "revoked\n");
  const whoAmI = given(trusted, { tokenFile: "token" }, write);
  await expect(whoAmI()).rejects.toMatchObject({ status: 401 });
  write("token", `${token}\n`);
  expect(await whoAmI()).toMatchObject({ username: "admin" });
});

test("in a pod it uses the service account, and follows its token's rotation", async () => {
  const write = scratchFiles();
  const directory = dirname(write("ca.crt", ca));
  write("token", token);
  const env = { HOME: directory, KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: String(port) };
  const whoAmI = identityOf(findTarget(undefined, env, directory));
  expect(await whoAmI()).toMatchObject({ username: "admin" });
  write("token", await podAdminToken(shared, await shared.namespace()));
  skipAhead(61_000);
  expect((await whoAmI()).username).toMatch(/:pod-admin$/);
});

test("a plugin is run once for many calls, and is told of the cluster", async () => {
  const { whoAmI, calls } = givenPlugin({ token });
  await Promise.all([whoAmI(), whoAmI(), whoAmI()]);
  skipAhead(3_600_000);
  expect(await whoAmI()).toMatchObject({ username: "admin" });
  expect(calls()).toMatchObject([
    { spec: { interactive: false, cluster: { server, "certificate-authority-data": base64(ca) } } },
  ]);
});

test("a plugin is run again after a 401", async () => {
  const { whoAmI, offer } = givenPlugin({ token: "revoked" });
  await expect(whoAmI()).rejects.toMatchObject({ status: 401 });
  offer({ token });
  expect(await whoAmI()).toMatchObject({ username: "admin" });
});

test("a plugin's certificate is replaced when it expires, on new connections", async () => {
  const expirationTimestamp = new Date(Date.now() + 600_000).toISOString();
  const { whoAmI, offer } = givenPlugin({ ...certificateFor("first"), expirationTimestamp });
  expect(await whoAmI()).toMatchObject({ username: "first" });
  offer(certificateFor("second"));
  expect(await whoAmI()).toMatchObject({ username: "first" });
  skipAhead(600_000);
  expect(await whoAmI()).toMatchObject({ username: "second" });
});

test("impersonation carries the user, uid, groups and extras", async () => {
  const extra = { "example.com/scope": ["a", "b"] };
  const user = { token, as: "ada", "as-uid": "7", "as-groups": ["x", "y"], "as-user-extra": extra };
  const groups = ["x", "y", "system:authenticated"];
  expect(await given(trusted, user)()).toEqual({ username: "ada", uid: "7", groups, extra });
});

test("of several files, the first to name a thing wins, and a missing one is passed over", async () => {
  const write = scratchFiles();
  const { clusters, ...first } = kubeconfigOf(trusted, { token });
  const second = { ...kubeconfigOf(trusted, { token: "other" }), clusters, "current-context": "other" };
  const KUBECONFIG = [
    write("first", first),
    `${write("empty", "")}-absent`,
    write("empty", ""),
    write("second", second),
  ];
  const whoAmI = identityOf(findTarget(undefined, { KUBECONFIG: KUBECONFIG.join(delimiter) }));
  expect(await whoAmI()).toMatchObject({ username: "admin" });
});

test("proxy-url tunnels every call through one connection", async () => {
  const tunnels: string[] = [];
  const proxy = createServer().on("connect", ({ url }, client) => {
    tunnels.push(url!);
    const upstream = connect(port, "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    client.on("error", () => upstream.destroy()).pipe(upstream);
    upstream.on("error", () => client.destroy()).pipe(client);
  });
  const whoAmI = given({ ...trusted, "proxy-url": await listen(proxy) }, { token });
  await whoAmI();
  expect(await whoAmI()).toMatchObject({ username: "admin" });
  expect(tunnels).toEqual([`127.0.0.1:${port}`]);
});

test("proxy-url may name a SOCKS proxy", async () => {
  let tunnels = 0;
  const proxy = createTcpServer(async (client) => {
    await once(client, "data");
    client.write(Buffer.of(5, 0));
    await once(client, "data");
    tunnels++;
    const upstream = connect(port, "127.0.0.1", () => client.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)));
    client.on("error", () => upstream.destroy()).pipe(upstream);
    upstream.on("error", () => client.destroy()).pipe(client);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const address = `socks5://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const whoAmI = given({ ...trusted, "proxy-url": address }, { token });
  await whoAmI();
  expect(await whoAmI()).toMatchObject({ username: "admin" });
  expect(tunnels).toBe(1);
});

test("plain HTTP works under a path prefix, and is sent no token", async () => {
  const seen: unknown[] = [];
  const gateway = createServer((incoming, outgoing) => {
    seen.push([incoming.url!.slice(0, 16), incoming.headers.authorization]);
    const headers = { ...incoming.headers, authorization: `Bearer ${token}` };
    const options = { ca, method: incoming.method, headers, path: incoming.url!.replace("/clusters/a", "") };
    incoming.pipe(request(server, options, (answer) => answer.pipe(outgoing.writeHead(answer.statusCode!))));
  });
  const whoAmI = given({ server: `${await listen(gateway)}/clusters/a/` }, { token: "secret" });
  expect(await whoAmI()).toMatchObject({ username: "admin" });
  expect(seen).toEqual([["/clusters/a/apis", undefined]]);
});

const secret = "s3cret-value";
const failingPlugin = { command: "sh", args: ["-c", `echo ${secret}; printf 'log in\\nagain' >&2; exit 2`] };

test.each<[string, object, object | undefined, RegExp]>([
  ["an unknown CA", { server }, { token: secret }, /certificate.*check the kubeconfig's certificate-authority/],
  ["a wrong server name", { ...trusted, "tls-server-name": "other" }, { token: secret }, /altnames.*tls-server-name/],
  ["a missing CA file", { server, "certificate-authority": "gone.crt" }, {}, /no such file.*gone\.crt/],
  ["a wrong token", trusted, { token: secret }, /Unauthorized; log in again/],
  ["a token that is no header", trusted, { token: `${secret}\nx` }, /Invalid character in header/],
  ["no user", trusted, undefined, /system:anonymous/],
  ["a missing plugin", trusted, { exec: { command: "./gone", installHint: "Get it." } }, /gone is not installed. Get/],
  ["a failing plugin", trusted, { exec: failingPlugin }, /plugin sh failed \(2\): log in again/],
  ["a plugin's nonsense", trusted, { exec: { command: "echo", args: [secret] } }, /printed no ExecCredential/],
])("connecting with %s fails with one line, and no secret", async (_, cluster, user, cause) => {
  const kubeconfig = scratchFiles()("config", kubeconfigOf(cluster, user));
  const { message } = await connectKubernetes({ kubeconfig }).catch((error) => error);
  expect(message).toMatch(cause);
  expect(message).not.toMatch(new RegExp(`\n|${secret}`));
});

test("connecting names a server that cannot be reached", async () => {
  const { proxy, kubeconfig } = await behindProxy(shared);
  proxy.down();
  const cause = `Cannot reach Kubernetes at https://127.0.0.1:${proxy.port}: `;
  await expect(connectKubernetes({ kubeconfig })).rejects.toThrow(cause);
});

test("connecting for a namespace needs the right to list its pods", async () => {
  const namespace = await shared.namespace();
  const kubeconfig = scratchFiles()("config", kubeconfigOf(trusted, { token, as: "ada", "as-groups": ["team"] }));
  await expect(connectKubernetes({ kubeconfig, namespace })).rejects.toThrow(/"ada" cannot list resource "pods"/);
  await allowPods(shared, namespace, { kind: "Group", name: "team" });
  await (await connectKubernetes({ kubeconfig, namespace })).close();
});
