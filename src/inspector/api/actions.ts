import * as z from "zod";
import { prefixOf } from "../../client/names.js";
import { reader } from "../../adapters/reader/index.js";
import { refuse } from "../../client/refusal.js";
import { commandSchema } from "../../spec/command.js";
import { API_VERSION } from "../../spec/document.js";
import { dnsLabel, jsonObject } from "../../spec/fields.js";
import { runIdSchema } from "../../spec/summary-schema.js";
import { inNamespace, named, RUN } from "./parameters.js";
import { engineOf, route, type Route } from "./route.js";

const accepted = runIdSchema
  .extend({
    duplicate: z.boolean().describe("The same document was submitted before, and this is the run that it started."),
    version: z.int().optional().describe("Where it was a Definition: the version that it is stored as."),
  })
  .meta({ id: "Accepted" });

const recovery = z.strictObject({
  set: jsonObject.optional().describe('Path to new value, such as `{"resources.limits.memory": "16Gi"}`.'),
  uid: z.string().max(64).optional().describe("Refuses a later run of the same name."),
});

export const ACTIONS: Route[] = [
  route({
    id: "submit",
    method: "post",
    path: "/api/runs",
    summary: "Submit a document",
    query: z.strictObject(inNamespace.partial().shape),
    body: z.string().describe("One document, as YAML or JSON."),
    answer: accepted,
    async handle({ source, body, query, signal }) {
      const { client } = engineOf(source);
      return client.submit(await reader.readDocument(Buffer.from(body)).catch(refuse), { ...query, signal });
    },
  }),

  route({
    id: "runDefinition",
    method: "post",
    path: "/api/definitions/{namespace}/{name}/runs",
    summary: "Run a definition",
    params: named,
    body: z
      .strictObject({
        inputs: jsonObject.describe("They are data: an expression in them stays text."),
        version: z.int().min(1).describe("Default: the latest."),
        name: dnsLabel.describe("Of the run. Default: a fresh one."),
      })
      .partial(),
    answer: accepted,
    async handle({ source, params: { namespace, name }, body, signal }) {
      const { client } = engineOf(source);
      const { kind, version } = await client.definition(body.version ? `${name}@${body.version}` : name, { namespace });
      const metadata = body.name ? { name: body.name } : { generateName: prefixOf(name) };
      const document = { apiVersion: API_VERSION, kind, metadata, spec: { ref: `${name}@${version}` } } as const;
      return client.submit(document, { namespace, inputs: body.inputs, signal });
    },
  }),

  route({
    id: "command",
    method: "post",
    path: `${RUN}/commands`,
    summary: "Abort, pause, resume or scale a run, or answer one of its gates",
    params: named,
    body: commandSchema,
    answer: runIdSchema,
    async handle({ source, params: { namespace, name }, body, signal }) {
      const { session } = engineOf(source).client;
      const { uid } = await session.send(
        namespace,
        (remote, wanted) => remote.control(namespace, name, body, wanted),
        signal,
      );
      return { namespace, name, uid: uid! };
    },
  }),

  route({
    id: "recover",
    method: "post",
    path: `${RUN}/recover`,
    summary: "Start a new run that keeps every success of this finished one",
    params: named,
    body: recovery,
    answer: accepted,
    handle: ({ source, params, body: { uid, set }, signal }) =>
      engineOf(source).client.recover({ ...params, uid }, { set, signal }),
  }),

  route({
    id: "previewRecovery",
    method: "post",
    path: `${RUN}/recover/preview`,
    summary: "Count what a recovery would keep and run",
    params: named,
    body: recovery,
    answer: z.object({
      keep: z.int(),
      run: z.int(),
      indexes: z.array(z.tuple([z.int(), z.int()])).describe("The first shards to run, as inclusive ranges."),
      nodes: z.array(z.string()).optional(),
    }),
    handle: ({ source, params, body: { uid, set } }) =>
      engineOf(source).client.previewRecovery({ ...params, uid }, { set }),
  }),
];
