import { Hono, type Context } from "hono";
import { bodyLimit } from "hono/body-limit";
import * as z from "zod";
import { SortieError, type ErrorCode } from "../../client/errors.js";
import { parseJson, stringifyJson } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import type { Env } from "../guards.js";
import type { Source } from "../views/source.js";
import { ACTIONS } from "./actions.js";
import { GENERAL } from "./general.js";
import { openApiOf } from "./openapi.js";
import { READING } from "./reading.js";
import type { Route } from "./route.js";

const ROUTES = [...READING, ...ACTIONS, ...GENERAL];

const STATUS: Record<ErrorCode, 400 | 403 | 404 | 409 | 500 | 503> = {
  Invalid: 400,
  InvalidDocument: 400,
  InvalidCommand: 400,
  Forbidden: 403,
  NotFound: 404,
  NameTaken: 409,
  NotApplicable: 409,
  Parked: 409,
  Internal: 500,
  StoreFull: 503,
  Unavailable: 503,
};

const limitBody = bodyLimit({
  maxSize: LIMITS.documentBytes,
  onError: (c) =>
    c.json({ error: { code: "Invalid", message: `A request may have ${LIMITS.documentBytes / 1024} KiB.` } }, 413, {
      Connection: "close",
    }),
});

export function api(source: Source, token: string): Hono<Env> {
  const app = new Hono<Env>().get("/api/openapi.json", (c) => c.json(openApiOf(ROUTES))).post("/api/*", limitBody);
  for (const route of ROUTES) {
    app[route.method](route.path.replaceAll(/\{(\w+)\}/g, ":$1"), async (context) => {
      const answer = await route.handle({
        params: checked(route.params, context.req.param()),
        query: checked(route.query, queryOf(context)),
        body: checked(route.body, await bodyOf(route, context)),
        signal: context.req.raw.signal,
        ...{ source, token, context },
      });
      if (route.method === "post") source.engine?.shared.forget();
      if (answer instanceof Response) return answer;
      return context.body(stringifyJson(answer), 200, { "Content-Type": "application/json" });
    });
  }
  return app;
}

export function errorResponse(error: Error, c: Context): Response {
  const code = error instanceof SortieError ? error.code : "Internal";
  return c.json({ error: { code, message: error.message } }, STATUS[code]);
}

/** A parameter that is repeated is one with commas. */
function queryOf(c: Context): Record<string, string> {
  const given = Object.entries(c.req.queries()).filter(([name]) => name !== "token");
  return Object.fromEntries(given.map(([name, values]) => [name, values!.join(",")]));
}

async function bodyOf({ body }: Route, c: Context): Promise<unknown> {
  if (!body) return undefined;
  const bytes = await c.req.arrayBuffer();
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return body instanceof z.ZodString ? text : parseJson(text || "{}", LIMITS.documentDepth);
  } catch (error) {
    throw new SortieError("Invalid", `The body cannot be read: ${(error as Error).message}.`);
  }
}

function checked(schema: z.ZodType | undefined, value: unknown): unknown {
  const result = schema?.safeParse(value);
  if (!result?.error) return result?.data;
  const { path, message } = result.error.issues[0]!;
  throw new SortieError("Invalid", `${path.length > 0 ? `${path.join(".")}: ` : ""}${message}`);
}
