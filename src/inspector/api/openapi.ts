import { readFileSync } from "node:fs";
import * as z from "zod";
import { errorSchema, type Route } from "./route.js";

type Schema = { properties?: Record<string, { description?: string }>; required?: string[]; $defs?: object };

export function openApiOf(routes: Route[]): object {
  const schemas = {};
  const convert = (schema: z.ZodType): Schema => {
    const written = JSON.stringify(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }));
    const {
      $schema: _,
      $defs,
      ...rest
    } = JSON.parse(written.replaceAll("#/$defs/", "#/components/schemas/")) as Schema & { $schema: string };
    Object.assign(schemas, $defs);
    return rest;
  };
  const json = (schema: z.ZodType): object => ({
    // As a property, a named schema becomes a reference, and one that refers to itself does not do so as the root.
    "application/json": { schema: convert(z.object({ schema })).properties!.schema },
  });
  const parameters = (place: "path" | "query", schema: z.ZodType | undefined): object[] => {
    const { properties = {}, required = [] } = schema ? convert(schema) : {};
    return Object.entries(properties).map(([name, { description, ...rest }]) => {
      return { name, in: place, required: required.includes(name), description, schema: rest };
    });
  };

  const paths: Record<string, Record<string, object>> = {};
  for (const { id, method, path, summary, params, query, body, answer } of routes) {
    const content =
      body instanceof z.ZodString ? { "application/yaml": { schema: convert(body) } } : body && json(body);
    (paths[path] ??= {})[method] = {
      operationId: id,
      summary,
      parameters: [...parameters("path", params), ...parameters("query", query)],
      requestBody: content && { required: true, content },
      responses: {
        200: { description: "Done.", content: typeof answer === "string" ? { [answer]: {} } : json(answer) },
        default: { description: "Refused or failed.", content: json(errorSchema) },
      },
    };
  }
  const { version } = JSON.parse(readFileSync(new URL("../../../package.json", import.meta.url), "utf8")) as {
    version: string;
  };
  return {
    openapi: "3.1.0",
    info: { title: "Sortie", version },
    security: [{ token: [] }],
    paths,
    components: { securitySchemes: { token: { type: "http", scheme: "bearer" } }, schemas },
  };
}
