import { execFile, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { freePort } from "./free-port.js";

export const TEST_CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "sortie-test");
const MINIO = join(TEST_CACHE, "s3/bin/minio");

export interface TestS3 {
  /** For `store.s3`. The bucket exists. */
  config: { bucket: string; endpoint: string; region: string };
  /** For the engine's environment and for a `podSecret`. With these, the AWS client looks nowhere else. */
  env: Record<string, string>;
  stop(): Promise<void>;
}

/** Installs the server where needed. Where it cannot, says why and gives false; in CI it fails. */
export async function hasS3(): Promise<boolean> {
  try {
    if (!existsSync(MINIO)) await install();
    return true;
  } catch (error) {
    if (process.env.CI === "true") throw error;
    console.warn(`Leaving out the S3 tests: micromamba could not install minio-server (${(error as Error).message}).`);
    return false;
  }
}

/** A real S3 server on loopback, once `hasS3` has said yes. */
export async function startS3(): Promise<TestS3> {
  const directory = await mkdtemp(join(tmpdir(), "sortie-s3-"));
  const credentials = { accessKeyId: randomBytes(8).toString("hex"), secretAccessKey: randomBytes(16).toString("hex") };
  const address = `127.0.0.1:${await freePort()}`;
  const minio = [MINIO, "server", "--quiet", "--address", address, join(directory, "data")];
  // With setpriv the server dies with this process, however that ends.
  const [program, ...args] = spawnSync("setpriv", ["--version"]).error
    ? minio
    : ["setpriv", "--pdeathsig", "KILL", ...minio];
  const server = spawn(program!, args, {
    stdio: ["ignore", "ignore", "pipe"],
    env: {
      PATH: process.env.PATH,
      HOME: directory,
      MINIO_ROOT_USER: credentials.accessKeyId,
      MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
      MINIO_UPDATE: "off",
      MINIO_BROWSER: "off",
    },
  });
  const exited = once(server, "exit");
  const errors = text(server.stderr);

  const config = { bucket: "sortie", endpoint: `http://${address}`, region: "us-east-1" };
  while (!(await fetch(`${config.endpoint}/minio/health/cluster`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null || server.signalCode) throw new Error(`The S3 server did not start: ${await errors}`);
    await sleep(50);
  }
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const client = new S3Client({ ...config, credentials, forcePathStyle: true, defaultsMode: "standard" });
  await client.send(new CreateBucketCommand({ Bucket: config.bucket }));
  client.destroy();

  return {
    config,
    env: {
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_SESSION_TOKEN: "",
      AWS_PROFILE: "",
      AWS_CONFIG_FILE: "/dev/null",
      AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
      AWS_EC2_METADATA_DISABLED: "true",
    },
    async stop() {
      server.kill("SIGKILL");
      await exited;
      await rm(directory, { recursive: true, force: true });
    },
  };
}

/** The program is static, so it can be moved into place whole, whoever else is installing it. */
async function install() {
  await mkdir(dirname(MINIO), { recursive: true });
  const partial = await mkdtemp(join(TEST_CACHE, "s3/partial-"));
  try {
    const args = ["create", "-y", "-q", "-p", join(partial, "env"), "--override-channels", "-c", "conda-forge"];
    await promisify(execFile)("micromamba", [...args, "minio-server"]);
    await rename(join(partial, "env/bin/minio"), MINIO);
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}
