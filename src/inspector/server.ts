import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono, type Context } from "hono";
import { getMimeType } from "hono/utils/mime";
import type { NatsFiles } from "../actors/ports/remote.js";
import { connect } from "../client/connect.js";
import { SortieError } from "../client/errors.js";
import { api, errorResponse } from "./api/index.js";
import { requireToken, sameSiteOnly, strictHeaders, type Env } from "./guards.js";
import { LiveSource } from "./views/live.js";
import type { Source } from "./views/source.js";

export interface HttpOptions {
  host: string;
  /** 0 picks a free one. */
  port: number;
  token: string;
  natsFiles?: NatsFiles;
  /** Served without the token: they name no run and no namespace. */
  metrics?: { scrape(): Promise<string> };
  /** The names by which it is reached, beside `localhost` and any IP address. */
  allowedHosts?: string[];
}

export interface HttpServer {
  port: number;
  stop(): Promise<void>;
}

const PAGE = new URL("page/", import.meta.url);

/** It asks the leader over NATS, as any client does, so a standby answers too. */
export async function serveHttp(
  options: HttpOptions,
  natsUrl: string,
  isReady: () => Promise<boolean>,
): Promise<HttpServer> {
  return serveSource(options, new LiveSource(await connect({ natsUrl, natsFiles: options.natsFiles ?? {} })), isReady);
}

/** Closes the source when it stops, or fails to start. */
export async function serveSource(
  options: HttpOptions,
  source: Source,
  isReady = async (): Promise<boolean> => true,
): Promise<HttpServer> {
  const { host, port } = options;
  const listener = getRequestListener(routes(options, source, isReady).fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    await source.close();
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code === "EADDRINUSE" ? `Port ${port} is taken` : `Cannot serve HTTP (${message})`;
    throw new SortieError("Unavailable", `${cause}. Choose another with --port.`);
  }
  return {
    port: (server.address() as AddressInfo).port,
    stop: () => {
      server.close().closeAllConnections();
      return source.close();
    },
  };
}

function routes(
  { token, allowedHosts = [], metrics }: HttpOptions,
  source: Source,
  isReady: () => Promise<boolean>,
): Hono<Env> {
  return new Hono<Env>()
    .get("/healthz", (c) => c.text("ok\n"))
    .get("/readyz", async (c) => ((await isReady()) ? c.text("ok\n") : c.text("not ready\n", 503)))
    .get("/metrics", async (c) => c.text((await metrics?.scrape()) ?? ""))
    .use(strictHeaders, sameSiteOnly(allowedHosts))
    .get("/", (c) => pageFile(c, "index.html"))
    .get("/page/:file{[\\w-]+\\.\\w+}", (c) => pageFile(c, c.req.param("file")))
    .use(requireToken(token))
    .route("/", api(source, token))
    .notFound((c) =>
      errorResponse(new SortieError("NotFound", "There is no such route. /api/openapi.json has them all."), c),
    )
    .onError(errorResponse);
}

/** The page holds no data, so it needs no token. */
async function pageFile(c: Context, file: string): Promise<Response> {
  const content = await readFile(new URL(file, PAGE)).catch(() => undefined);
  if (!content) return c.notFound();
  // The build puts a hash of the content in each name but these.
  const caching = /^(index\.html|licenses\.txt)$/.test(file) ? "no-cache" : "max-age=31536000, immutable";
  return c.body(content, 200, { "Content-Type": getMimeType(file)!, "Cache-Control": caching });
}
