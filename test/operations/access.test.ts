import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { nkeys } from "@nats-io/transport-node";
import { expect, onTestFinished, test } from "vitest";
import { Connection } from "../../src/adapters/nats/connection.js";
import { Sandbox, task } from "../support/cli.js";
import { natsWith, scratch } from "./servers.js";

/** It is its own authority. */
function certificate(directory: string, name: string) {
  const [cert, key] = [join(directory, `${name}.pem`), join(directory, `${name}.key`)];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" ");
  const subject = ["-subj", `/CN=${name}`, "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"];
  execFileSync("openssl", [...request, ...subject, "-keyout", key, "-out", cert], { stdio: "pipe" });
  return { cert, key };
}

test("the engine takes an nkey and TLS from variables, and a client from flags", async () => {
  const sandbox = new Sandbox();
  const [server, client] = [certificate(sandbox.directory, "server"), certificate(sandbox.directory, "client")];
  const user = nkeys.createUser();
  const creds = sandbox.write("user.nk", `${Buffer.from(user.getSeed()).toString()}\n`);
  const { url } = await natsWith(`jetstream { store_dir: "." }
    tls { cert_file: "${server.cert}", key_file: "${server.key}", ca_file: "${client.cert}", verify: true, timeout: 30 }
    authorization { timeout: 30, users: [{ nkey: ${user.getPublicKey()} }] }`);
  onTestFinished(() => sandbox.remove());

  const env = { SORTIE_NATS_CREDS: creds, SORTIE_NATS_CA: server.cert };
  await sandbox
    .start(["serve", "--nats", url], { env: { ...env, SORTIE_NATS_CERT: client.cert, SORTIE_NATS_KEY: client.key } })
    .says("leading");
  const flags = ["--nats-creds", creds, "--nats-ca", server.cert, "--nats-cert", client.cert, "--nats-key", client.key];
  const document = sandbox.write("task.json", task("secure", 'test -z "$SORTIE_NATS_CREDS$SORTIE_NATS_KEY"'));
  expect(await sandbox.json(["run", document, "--nats", url, ...flags])).toMatchObject({ phase: "Succeeded" });

  await expect(Connection.open(url, "test", { creds, ...client })).rejects.toThrow("--nats-ca");
  await expect(Connection.open(url, "test", { ca: server.cert, ...client })).rejects.toThrow("--nats-creds");
});

test("a .creds file opens a server that an operator's key governs", async () => {
  const [operator, account, user] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createUser()];
  const encoded = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const jwt = (issuer: any, subject: any, claims: object) => {
    const body = { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { ...claims, version: 2 } };
    const signed = `${encoded({ typ: "JWT", alg: "ed25519-nkey" })}.${encoded(body)}`;
    return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString("base64url")}`;
  };
  const limits = { subs: -1, data: -1, payload: -1 };
  const accountJwt = jwt(operator, account, { type: "account", limits: { ...limits, conn: -1 } });
  const { url, directory } = await natsWith(`operator: "${jwt(operator, operator, { type: "operator" })}"
    resolver: MEMORY
    resolver_preload: { ${account.getPublicKey()}: "${accountJwt}" }`);
  const block = (name: string, text: string) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n\n`;
  const creds = join(directory, "user.creds");
  writeFileSync(
    creds,
    block("NATS USER JWT", jwt(account, user, { type: "user", ...limits })) +
      block("USER NKEY SEED", Buffer.from(user.getSeed()).toString()),
  );

  await (await Connection.open(url, "test", { creds })).close();
  await expect(Connection.open(url, "test")).rejects.toThrow("refused the credentials");
});

test("a bad URL or file is named before anything is dialled, and no secret is quoted", async () => {
  const { url } = await natsWith("");
  const other = join(scratch(), "other");
  writeFileSync(other, "hunter2");
  const seed = Buffer.from(nkeys.createUser().getSeed()).toString();
  const refusal = (address: string, files = {}) =>
    Connection.open(address, "test", files).then(
      () => "let in",
      ({ code, message }) => `${code}: ${message}`,
    );

  expect(await refusal(url.replace("//", "//100%@"))).toMatch(/^Invalid: the NATS address is not a URL/);
  expect(await refusal(url, { creds: `${other}s` })).toBe(`Invalid: cannot read ${other}s (ENOENT)`);
  expect(await refusal(url, { creds: other })).toMatch(/other is neither a NATS .creds file nor a user's nkey seed$/);
  expect(await refusal(url, { creds: seed })).not.toContain(seed);
  expect(await refusal(url, { cert: other })).toContain("--nats-key");
});
