import type { Context } from "hono";
import * as z from "zod";
import type { Client } from "../../client/client.js";
import { SortieError } from "../../client/errors.js";
import type { Env } from "../guards.js";
import type { Shared } from "../views/shared.js";
import type { Source } from "../views/source.js";

export interface Call<Params, Query, Body> {
  params: Params;
  query: Query;
  body: Body;
  source: Source;
  token: string;
  /** Aborted when the caller hangs up. */
  signal: AbortSignal;
  context: Context<Env>;
}

/** All that there is to a route. Requests are checked, and the OpenAPI document is made, from these same schemas. */
export interface Route<Params = unknown, Query = unknown, Body = unknown, Answer = unknown> {
  id: string;
  method: "get" | "post";
  /** As OpenAPI writes it, with `{name}`. */
  path: string;
  summary: string;
  params?: z.ZodType<Params>;
  query?: z.ZodType<Query>;
  /** JSON, but for a schema of text, which takes the body as it is. */
  body?: z.ZodType<Body>;
  /** The schema of a JSON answer, or the media type of a stream. */
  answer: z.ZodType<Answer> | string;
  handle(call: Call<Params, Query, Body>): Promise<NoInfer<Answer> | Response> | NoInfer<Answer>;
}

export function route<Params, Query, Body, Answer = never>(definition: Route<Params, Query, Body, Answer>): Route {
  return definition as Route;
}

export function engineOf({ engine }: Source): { client: Client; shared: Shared } {
  if (engine) return engine;
  throw new SortieError("NotApplicable", "This is an exported log, with no engine behind it.");
}

export const errorSchema = z
  .object({ error: z.object({ code: z.string(), message: z.string() }) })
  .meta({ id: "Error" });
