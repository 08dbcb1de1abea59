import { createHash, timingSafeEqual } from "node:crypto";
import { isIP } from "node:net";
import type { MiddlewareHandler } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { SortieError } from "../client/errors.js";
import { viewerTokenOf } from "./tokens.js";

export type Role = "operator" | "viewer";
export type Env = { Variables: { role: Role } };

const [SELF, NONE] = [["'self'"], ["'none'"]];

export const strictHeaders = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    fontSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    baseUri: NONE,
    formAction: NONE,
    frameAncestors: NONE,
    requireTrustedTypesFor: ["'script'"],
  },
  xFrameOptions: "DENY",
  // Whether there is TLS is for a proxy in front to say.
  strictTransportSecurity: false,
  // Browsers refuse both over plain HTTP but for loopback, with an error in the console.
  crossOriginOpenerPolicy: false,
  originAgentCluster: false,
});

/** Another site can point a name of its own at this address, but cannot make its pages come from an address itself. */
export function sameSiteOnly(allowedHosts: string[]): MiddlewareHandler {
  const names = new Set(["localhost", ...allowedHosts.map((name) => name.toLowerCase())]);
  return async (c, next) => {
    const host = c.req.header("host")?.toLowerCase() ?? "";
    const name = host.replace(/:\d+$/, "");
    if (!names.has(name) && !isIP(name.replace(/^\[(.*)\]$/, "$1"))) {
      throw new SortieError("Forbidden", `This server does not answer to "${name}". Name it with --allow-host.`);
    }
    const origin = c.req.header("origin")?.toLowerCase();
    if (origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`) {
      throw new SortieError("Forbidden", "A page of another origin may not call this server.");
    }
    await next();
  };
}

export function requireToken(token: string): MiddlewareHandler<Env> {
  const roles: [Role, Buffer][] = [
    ["operator", digest(token)],
    ["viewer", digest(viewerTokenOf(token))],
  ];
  return async (c, next) => {
    const isReading = c.req.method === "GET" || c.req.method === "HEAD";
    // A browser's EventSource can send no header.
    const given =
      /^Bearer (.+)$/i.exec(c.req.header("authorization") ?? "")?.[1] ?? (isReading && c.req.query("token"));
    const role = roles.find(([, expected]) => timingSafeEqual(digest(given || ""), expected))?.[0];
    if (!role) {
      const error = { code: "Unauthorized", message: "Send the token as `Authorization: Bearer TOKEN`." };
      return c.json({ error }, 401, { "WWW-Authenticate": "Bearer" });
    }
    if (role === "viewer" && !isReading) throw new SortieError("Forbidden", "This token can only read.");
    c.set("role", role);
    c.header("Cache-Control", "no-store");
    return next();
  };
}

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
