import { KubeConfig } from "@kubernetes/client-node";
import { readFile } from "node:fs/promises";
import type { Agent, OutgoingHttpHeaders } from "node:http";
import type { Agent as HttpsAgent, RequestOptions } from "node:https";
import { checkServerIdentity } from "node:tls";
import { urlToHttpOptions } from "node:url";
import { runExecPlugin } from "./exec-plugin.js";
import type { Target } from "./kubeconfig.js";

/** How often files are read again, since tokens and certificates rotate in place. */
const REREAD_MS = 60_000;
const REQUEST_CONNECTIONS = 128;
/** Below what servers and load balancers allow, so that we close an idle connection before they do. */
const IDLE_CONNECTION_MS = 30_000;

/** Requests and streams have pools of their own, so that neither waits for the other. */
export type Pools = Record<"requests" | "streams", Agent>;

export interface Access {
  headers: OutgoingHttpHeaders;
  pools: Pools;
  /** What the pools' connections were made with. */
  certificates: string;
  expiresAt: number;
}

/** The headers and connections for a request, renewed as credentials expire. */
export class Credentials {
  private readonly config = new KubeConfig();
  private readonly target: Target;
  private access: Access | undefined;
  private renewal: Promise<Access> | undefined;

  constructor({ cluster, user }: Target) {
    // As kubectl: no secret goes over plain HTTP. The library allows that protocol only when told not to verify.
    const { as, "as-uid": uid, "as-groups": groups, "as-user-extra": extra } = user;
    this.target = cluster.server.startsWith("http:")
      ? {
          cluster: { ...cluster, "insecure-skip-tls-verify": true },
          user: { as, "as-uid": uid, "as-groups": groups, "as-user-extra": extra },
        }
      : { cluster, user };
  }

  current(): Access | Promise<Access> {
    if (this.access && Date.now() < this.access.expiresAt) return this.access;
    return (this.renewal ??= this.renew().finally(() => (this.renewal = undefined)));
  }

  /** After a 401. Gives other credentials, or nothing where there are none to be had. */
  async replace(refused: Access): Promise<Access | undefined> {
    refused.expiresAt = 0;
    const access = await this.current();
    const isSame = access.headers.Authorization === refused.headers.Authorization && access.pools === refused.pools;
    return isSame ? undefined : access;
  }

  closeIdleConnections(): void {
    for (const pool of Object.values(this.access?.pools ?? {})) {
      for (const socket of Object.values(pool.freeSockets).flat()) socket?.destroy();
    }
  }

  private async renew(): Promise<Access> {
    const { user, expiresAt } = await resolveUser(this.target);
    // One config throughout, and so one set of authenticators: they hold the tokens that they have refreshed.
    if (!this.access || !user["auth-provider"]) this.load(this.config, user);
    const { ca, cert, key, auth, headers } = await optionsOf(this.config);
    const certificates = JSON.stringify([ca, cert, key]);
    let pools = this.access?.pools;
    if (!pools || certificates !== this.access?.certificates) {
      pools = { requests: await this.pool(user, REQUEST_CONNECTIONS), streams: await this.pool(user, Infinity) };
      for (const outdated of Object.values(this.access?.pools ?? {})) outdated.maxFreeSockets = 0;
      this.closeIdleConnections();
    }
    const basic = auth && { Authorization: `Basic ${Buffer.from(auth).toString("base64")}` };
    const allHeaders = { ...basic, ...(headers as OutgoingHttpHeaders), ...impersonation(user) };
    return (this.access = { headers: allHeaders, pools, certificates, expiresAt });
  }

  /** The library's agent knows the certificates and the proxy, but makes a connection for each request. */
  private async pool(user: Target["user"], maxSockets: number): Promise<Agent> {
    // A config of its own, since one keeps its first agent for good, whatever certificates it is given later.
    const config = this.load(new KubeConfig(), { ...user, "auth-provider": undefined });
    const agent = (await optionsOf(config)).agent as HttpsAgent;
    // Through SOCKS, the certificate of a server that is named by its address would be checked against "localhost".
    const name = agent.options.servername || urlToHttpOptions(new URL(this.target.cluster.server)).hostname!;
    agent.options.checkServerIdentity = (_, certificate) => checkServerIdentity(name, certificate);
    return Object.assign(agent, { keepAlive: true, keepAliveMsecs: 15_000, maxSockets });
  }

  private load(config: KubeConfig, user: Target["user"]): KubeConfig {
    const users = [{ name: "current", user }];
    const clusters = [{ name: "current", cluster: this.target.cluster }];
    const contexts = [{ name: "current", context: { cluster: "current", user: "current" } }];
    config.loadFromString(JSON.stringify({ "current-context": "current", users, clusters, contexts }));
    return config;
  }
}

async function optionsOf(config: KubeConfig): Promise<RequestOptions> {
  const options: RequestOptions = { timeout: IDLE_CONNECTION_MS };
  await config.applyToHTTPSOptions(options);
  return options;
}

/** Turns a token file or a plugin into the token or certificate that it gives now. */
async function resolveUser({ cluster, user: given }: Target): Promise<{ user: Target["user"]; expiresAt: number }> {
  const { exec, tokenFile, ...user } = given;
  if (tokenFile) user.token = (await readFile(tokenFile, "utf8")).trim();
  const hasOwn = user.token || user["client-certificate"] || user["client-certificate-data"];
  if (!exec || hasOwn) return { user, expiresAt: Date.now() + REREAD_MS };

  const { token, clientCertificateData, clientKeyData, expirationTimestamp } = await runExecPlugin(exec, cluster);
  user.token = token;
  user["client-certificate-data"] = Buffer.from(clientCertificateData ?? "").toString("base64");
  user["client-key-data"] = Buffer.from(clientKeyData ?? "").toString("base64");
  return { user, expiresAt: Date.parse(expirationTimestamp ?? "") || Infinity };
}

/** The library sends only `as`, which without its groups is another identity. */
function impersonation(user: Target["user"]): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  if (user["as-uid"]) headers["Impersonate-Uid"] = user["as-uid"];
  if (user["as-groups"]) headers["Impersonate-Group"] = user["as-groups"];
  for (const [key, values] of Object.entries(user["as-user-extra"] ?? {})) {
    headers[`Impersonate-Extra-${encodeURIComponent(key)}`] = values;
  }
  return headers;
}
