import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import type { NatsFiles } from "../actors/ports/remote.js";
import type { Client } from "../client/client.js";
import { connect } from "../client/connect.js";
import { SortieError, type ErrorCode } from "../client/errors.js";
import { stringifyJson } from "../spec/json.js";

export interface HttpOptions {
  host: string;
  /** 0 picks a free one. */
  port: number;
  token: string;
  natsFiles?: NatsFiles;
}

export interface HttpServer {
  port: number;
  stop(): Promise<void>;
}

const STATUS: Partial<Record<ErrorCode, 400 | 404 | 503>> = { Invalid: 400, NotFound: 404, Unavailable: 503 };

/** It asks the leader over NATS, as any client does, so a standby answers too. */
export async function serveHttp(options: HttpOptions, natsUrl: string, isReady: () => boolean): Promise<HttpServer> {
  const { host, port, token } = options;
  const client = await connect({ natsUrl, natsFiles: options.natsFiles ?? {} });
  const listener = getRequestListener(routes(client, token, isReady).fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    await client.close();
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code === "EADDRINUSE" ? `Port ${port} is taken` : `Cannot serve HTTP (${message})`;
    throw new SortieError("Unavailable", `${cause}. Choose another with --port.`);
  }
  return {
    port: (server.address() as AddressInfo).port,
    stop: () => {
      server.close().closeAllConnections();
      return client.close();
    },
  };
}

function routes(client: Client, token: string, isReady: () => boolean): Hono {
  const expected = digest(token);
  return new Hono()
    .get("/healthz", (c) => c.text("ok\n"))
    .get("/readyz", (c) => (isReady() ? c.text("ok\n") : c.text("not ready\n", 503)))
    .use(async (c, next) => {
      const given = /^Bearer (.+)$/i.exec(c.req.header("authorization") ?? "")?.[1] ?? c.req.query("token") ?? "";
      if (timingSafeEqual(digest(given), expected)) return next();
      const error = { code: "Unauthorized", message: "Send the token as `Authorization: Bearer TOKEN`." };
      return c.json({ error }, 401, { "WWW-Authenticate": "Bearer" });
    })
    .get("/api/runs/:namespace/:name", async (c) =>
      c.body(stringifyJson(await client.get(c.req.param())), 200, { "Content-Type": "application/json" }),
    )
    .onError((error, c) => {
      const code = error instanceof SortieError ? error.code : "Internal";
      return c.json({ error: { code, message: error.message } }, STATUS[code] ?? 500);
    });
}

function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
