import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { parse, type YAMLError } from "yaml";
import * as z from "zod";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

const text = z.string().nullish();
const texts = z.array(z.string()).nullish();

const clusterSchema = z.looseObject({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  extensions: z.array(z.object({ name: text, extension: z.unknown() })).nullish(),
});

const execSchema = z.object({
  apiVersion: text,
  command: z.string(),
  args: texts,
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
  installHint: text,
  provideClusterInfo: z.boolean().nullish(),
});

const userSchema = z.looseObject({
  token: text,
  tokenFile: text,
  "client-certificate": text,
  "client-key": text,
  exec: execSchema.nullish(),
  as: text,
  "as-uid": text,
  "as-groups": texts,
  "as-user-extra": z.record(z.string(), z.array(z.string())).nullish(),
});

const fileSchema = z.object({
  "current-context": text,
  contexts: z.array(z.object({ name: text, context: z.object({ cluster: text, user: text }).nullish() })).nullish(),
  clusters: z.array(z.object({ name: text, cluster: clusterSchema.nullish() })).nullish(),
  users: z.array(z.object({ name: text, user: userSchema.nullish() })).nullish(),
});

export type ExecPlugin = z.infer<typeof execSchema>;
type File = z.infer<typeof fileSchema>;

/** The current context's entries, under their kubeconfig names and with absolute paths. */
export interface Target {
  cluster: z.infer<typeof clusterSchema> & { server: string };
  user: z.infer<typeof userSchema>;
}

/**
 * Looks where kubectl does, and merges as it does: the first file to name a thing wins. The client library's own loader
 * refuses repeated names, drops `tokenFile` and `as-groups`, quotes secrets in its errors and falls back to localhost.
 */
export function findTarget(kubeconfig?: string, env = process.env, serviceAccount = SERVICE_ACCOUNT): Target {
  const usual = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(env.HOME ?? homedir(), ".kube", "config")];
  const candidates = kubeconfig === undefined ? usual : [kubeconfig];
  const paths = candidates.filter((path) => existsSync(path));
  if (paths.length > 0) return currentTarget(paths.map(readKubeconfig), paths.join(", "));

  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = env;
  if (kubeconfig !== undefined || env.KUBECONFIG || !host) {
    throw new Error(`There is no kubeconfig at ${candidates.join(" or ")}; name one with --kubeconfig or KUBECONFIG`);
  }
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    cluster: { server, "certificate-authority": join(serviceAccount, "ca.crt") },
    user: { tokenFile: join(serviceAccount, "token") },
  };
}

function currentTarget(files: File[], source: string): Target {
  const name = files.find((file) => file["current-context"])?.["current-context"];
  if (!name) throw new Error(`${source} has no current context; choose one with \`kubectl config use-context\``);

  function named<Entry extends { name?: string | null }>(what: string, wanted: unknown, entries: Entry[]): Entry {
    const entry = entries.find((each) => each.name === wanted);
    if (!entry) throw new Error(`${source} has no ${what} named ${JSON.stringify(wanted ?? "")}`);
    return entry;
  }
  const contexts = files.flatMap((file) => file.contexts ?? []);
  const clusters = files.flatMap((file) => file.clusters ?? []);
  const users = files.flatMap((file) => file.users ?? []);
  const { context } = named("context", name, contexts);
  const { cluster } = named("cluster", context?.cluster, clusters);
  const user = context?.user ? named("user", context.user, users).user : undefined;
  const server = cluster?.server ?? "";
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new Error(`The server of context "${name}" in ${source} must be a URL, such as https://host:6443`);
  }
  return { cluster: { ...cluster, server }, user: user ?? {} };
}

function readKubeconfig(path: string): File {
  const { data: file, error } = fileSchema.safeParse(readYaml(path) ?? {});
  if (error) {
    const [issue] = error.issues;
    throw new Error(`${path} is not a kubeconfig: ${issue?.path.join(".") || "its top level"}: ${issue?.message}`);
  }

  const absolute = (relative?: string | null): string | undefined =>
    relative ? resolve(dirname(path), relative) : undefined;
  for (const { cluster } of file.clusters ?? []) {
    if (cluster) cluster["certificate-authority"] = absolute(cluster["certificate-authority"]);
  }
  for (const { user } of file.users ?? []) {
    if (!user) continue;
    for (const key of ["tokenFile", "client-certificate", "client-key"] as const) user[key] = absolute(user[key]);
    // A bare name is looked for on PATH.
    if (user.exec && basename(user.exec.command) !== user.exec.command) {
      user.exec.command = resolve(dirname(path), user.exec.command);
    }
  }
  return file;
}

function readYaml(path: string): unknown {
  const content = readFileSync(path, "utf8");
  try {
    return parse(content, { merge: true, uniqueKeys: false, logLevel: "error" });
  } catch (error) {
    // Only the position: the parser's message quotes the file, tokens and all.
    const line = (error as YAMLError).linePos?.[0].line;
    throw new Error(`${path} is not valid YAML${line === undefined ? "" : `, at line ${line}`}`);
  }
}
