import { readFileSync } from "node:fs";
import {
  credsAuthenticator,
  errors,
  nkeyAuthenticator,
  type Authenticator,
  type NodeConnectionOptions,
} from "@nats-io/transport-node";
import type { NatsFiles } from "../../actors/ports/remote.js";
import { QueryError } from "../../spec/queries.js";

const USER_SEED = /^\s*(SU[A-Z2-7]{56})\s*$/m;

/** Where to connect, and how to be let in. No error quotes the URL or a file's content. */
export function optionsOf(text: string, { creds, ca, cert, key }: NatsFiles): NodeConnectionOptions {
  const urls = text.split(",").map((each) => URL.parse(each.includes("://") ? each.trim() : `nats://${each.trim()}`));
  if (!urls.every((url): url is URL => url !== null && url.host !== "")) throw badUrl();
  const [user, pass] = [urls[0]!.username, urls[0]!.password].map(decoded);
  if (!cert !== !key) throw new QueryError("Invalid", "a client certificate needs both --nats-cert and --nats-key");
  if (creds && user) throw new QueryError("Invalid", "the NATS URL holds credentials, so leave out --nats-creds");
  for (const file of [ca, cert, key]) if (file) read(file);
  return {
    servers: urls.map((url) => url.host),
    ...(pass ? { user, pass } : user ? { token: user } : {}),
    ...(creds && { authenticator: authenticatorOf(creds) }),
    ...((urls[0]!.protocol === "tls:" || ca || cert) && { tls: { caFile: ca, certFile: cert, keyFile: key } }),
  };
}

export function causeOf(error: NodeJS.ErrnoException): string {
  if (error instanceof errors.TimeoutError) return "it did not answer as a NATS server";
  if (error instanceof errors.AuthorizationError && /violation/i.test(error.message))
    return "it refused the credentials; give them in the URL, or with --nats-creds";
  const untrusted = "its certificate is not trusted; name its authority with --nats-ca";
  const causes: Record<string, string> = {
    "connection refused": "nothing is listening there",
    "server does not support 'tls'": "it does not offer TLS",
    DEPTH_ZERO_SELF_SIGNED_CERT: untrusted,
    SELF_SIGNED_CERT_IN_CHAIN: untrusted,
    UNABLE_TO_VERIFY_LEAF_SIGNATURE: untrusted,
    ERR_SSL_TLSV13_ALERT_CERTIFICATE_REQUIRED: "it wants a client certificate; give --nats-cert and --nats-key",
  };
  return causes[error.code ?? error.message] ?? error.message;
}

function badUrl(): QueryError {
  return new QueryError("Invalid", "the NATS address is not a URL such as nats://TOKEN@host:4222");
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw badUrl();
  }
}

function authenticatorOf(file: string): Authenticator {
  const authenticate: Authenticator = (nonce) => {
    const text = read(file);
    try {
      return text.includes("BEGIN NATS USER JWT")
        ? credsAuthenticator(Buffer.from(text))(nonce)
        : nkeyAuthenticator(Buffer.from(USER_SEED.exec(text)![1]!))(nonce);
    } catch {
      throw new QueryError("Invalid", `${file} is neither a NATS .creds file nor a user's nkey seed`);
    }
  };
  // A bad file is found now, rather than in the middle of a handshake.
  void authenticate();
  return authenticate;
}

function read(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    // Somebody who took the setting for the secret itself must not find that in a log.
    const name = /\n|^SU[A-Z2-7]{56}$/.test(file) ? "a NATS file, whose path looks like its content" : file;
    throw new QueryError("Invalid", `cannot read ${name} (${(error as NodeJS.ErrnoException).code})`);
  }
}
