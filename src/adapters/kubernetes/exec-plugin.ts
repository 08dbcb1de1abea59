import { execFile, type ExecFileException } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import * as z from "zod";
import type { ExecPlugin, Target } from "./kubeconfig.js";

const TIMEOUT_MS = 60_000;

const statusSchema = z
  .object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  })
  .refine((status) => status.token || (status.clientCertificateData && status.clientKeyData));

export type ExecCredential = z.infer<typeof statusSchema>;

/** The client library's runner has no time-out, hides the expiry and does not set KUBERNETES_EXEC_INFO. */
export async function runExecPlugin(plugin: ExecPlugin, cluster: Target["cluster"]): Promise<ExecCredential> {
  const spec = { interactive: false, cluster: plugin.provideClusterInfo ? await clusterInfo(cluster) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: plugin.apiVersion, kind: "ExecCredential", spec }),
  };
  const running = promisify(execFile)(plugin.command, plugin.args ?? [], {
    env,
    timeout: TIMEOUT_MS,
    killSignal: "SIGKILL",
  });
  running.child.stdin?.end();

  // Neither its arguments nor its output may reach a message: both can hold secrets.
  const { stdout } = await running.catch((error: ExecFileException) => {
    throw new Error(`the credential plugin ${plugin.command} ${describeFailure(plugin, error)}`);
  });
  try {
    return statusSchema.parse(JSON.parse(stdout).status);
  } catch {
    throw new Error(`the credential plugin ${plugin.command} printed no ExecCredential with a token or certificate`);
  }
}

function describeFailure(plugin: ExecPlugin, { code, killed, signal, stderr = "" }: ExecFileException): string {
  if (code === "ENOENT") return `is not installed. ${plugin.installHint ?? ""}`;
  if (killed) return `gave no answer in ${TIMEOUT_MS / 1000} s`;
  return `failed (${code ?? signal}): ${String(stderr).trim().slice(-500)}`;
}

async function clusterInfo({
  extensions,
  "certificate-authority": caFile,
  ...rest
}: Target["cluster"]): Promise<object> {
  return {
    ...rest,
    ...(caFile && { "certificate-authority-data": await readFile(caFile, "base64") }),
    config: extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension,
  };
}
