import * as z from "zod";
import { dnsLabel } from "../../spec/fields.js";
import { givenSchema, submittedSchema, viewSchema } from "../../spec/scene.js";
import { briefSummarySchema, summarySchema } from "../../spec/summary-schema.js";
import { PHASES } from "../../spec/summary.js";
import { atPath, commaList, flag, named, RUN, whole } from "./parameters.js";
import { engineOf, route, type Route } from "./route.js";
import { eventStream, streamed } from "./streams.js";

const label = z
  .string()
  .regex(/^[^=]+=/, "must be KEY=VALUE")
  .transform((text) => [text.slice(0, text.indexOf("=")).trim(), text.slice(text.indexOf("=") + 1).trim()] as const);

export const READING: Route[] = [
  route({
    id: "listRuns",
    method: "get",
    path: "/api/runs",
    summary: "List live runs, newest first, and then settled ones",
    query: z
      .strictObject({
        namespace: dnsLabel.describe("Default: all."),
        phase: commaList(z.enum(PHASES)).describe(`Any of ${PHASES.join(", ")}, with commas.`),
        kind: commaList(summarySchema.shape.kind).describe("Kinds, with commas."),
        label: commaList(label).describe("KEY=VALUE pairs that must all hold, with commas."),
        text: z
          .string()
          .max(200)
          .describe("Is in the name, the definition's name, a label's value or the failure's code."),
        limit: whole.min(1).max(500).describe("Default 50. A page may be shorter and still have a `next`."),
        cursor: z
          .string()
          .regex(/^(live:.{1,100}|settled:\d{1,15})$/, "must be the `next` of a page")
          .describe("The `next` of the page before."),
      })
      .partial(),
    answer: z.object({ runs: z.array(briefSummarySchema), next: z.string().optional() }),
    handle({ source, query: { namespace = "_", phase, kind, label, ...rest } }) {
      const { client, shared } = engineOf(source);
      const query = { namespace, phases: phase, kinds: kind, labels: label && Object.fromEntries(label), ...rest };
      return shared.ask(["list", query], () => client.session.ask((queries) => queries.list(query)));
    },
  }),

  route({
    id: "getRun",
    method: "get",
    path: RUN,
    summary: "Get a run's summary, with its outputs",
    params: named,
    answer: summarySchema,
    handle: ({ source, params }) => engineOf(source).client.get(params),
  }),

  route({
    id: "followRun",
    method: "get",
    path: `${RUN}/events`,
    summary: "Follow a run's events to `dev.sortie.run.finished`, from its start or from after `Last-Event-ID`",
    params: named,
    answer: "text/event-stream",
    handle: ({ source, params, context }) => eventStream(context, engineOf(source).client, params),
  }),

  route({
    id: "viewExecution",
    method: "get",
    path: `${RUN}/view`,
    summary: "Get what the inspector draws of an execution, now or just after any record",
    params: named,
    query: atPath.extend({
      at: whole.optional().describe("The number of a record. Default: now."),
      history: flag.optional().describe("Read the log even of a large run that is still going."),
    }),
    answer: viewSchema,
    handle: ({ source, params, query }) => source.view({ ...params, ...query }),
  }),

  route({
    id: "getInputs",
    method: "get",
    path: `${RUN}/inputs`,
    summary: "Get what an execution was given",
    params: named,
    query: atPath,
    answer: givenSchema,
    handle: ({ source, params, query }) => source.given({ ...params, ...query }),
  }),

  route({
    id: "getOutputs",
    method: "get",
    path: `${RUN}/outputs`,
    summary: "Download an execution's outputs, of any size",
    params: named,
    query: atPath,
    answer: "application/json",
    handle({ source, params, query, signal, context }) {
      const selection = { ...params, node: query.path || undefined };
      const { session } = engineOf(source).client;
      return streamed(
        context,
        "application/json",
        session.stream((remote, until) => remote.downloads.outputs(selection, until), signal),
      );
    },
  }),

  route({
    id: "getResource",
    method: "get",
    path: `${RUN}/resource`,
    summary: "Get an attempt's pod, or other resource, as it was submitted",
    params: named,
    query: atPath.extend({ attempt: whole.default(0) }),
    answer: submittedSchema,
    handle: ({ source, params, query }) =>
      engineOf(source).client.session.ask((queries) => queries.submitted({ ...params, ...query })),
  }),

  route({
    id: "getLogs",
    method: "get",
    path: `${RUN}/logs`,
    summary: "Read a task's output",
    params: named,
    query: atPath.extend({
      attempt: whole.optional().describe("Default: the latest."),
      container: z.string().max(253).optional().describe("Default: the primary."),
      follow: flag.optional().describe("Wait for the container to start, and go on until it ends."),
    }),
    answer: "text/plain",
    handle({ source, params, query: { path, ...rest }, signal, context }) {
      const logs = engineOf(source).client.logs(params, { node: path || undefined, ...rest, signal });
      return streamed(context, "text/plain; charset=utf-8", logs);
    },
  }),

  route({
    id: "exportRun",
    method: "get",
    path: `${RUN}/export`,
    summary: "Download a run's log as JSON Lines",
    params: named,
    answer: "application/jsonl",
    handle: ({ source, params, signal, context }) =>
      streamed(context, "application/jsonl", source.export(params, signal)),
  }),
];
