import * as z from "zod";
import { definitionSummarySchema, describing, poolSchema } from "../../spec/summary-schema.js";
import { charts, type Chart, type ChartState } from "../chart.js";
import { viewerTokenOf } from "../tokens.js";
import { inNamespace, named } from "./parameters.js";
import { engineOf, route, type Route } from "./route.js";

const sessionSchema = z.object({
  role: z.enum(["operator", "viewer"]),
  viewerToken: z.string().optional().describe("The token that can only read."),
  file: z.object({ name: z.string(), run: named }).optional().describe("Where an exported log is served."),
});

export type Session = z.infer<typeof sessionSchema>;

const state: z.ZodType<ChartState> = z
  .object({ id: z.string(), name: z.string(), initial: z.boolean(), states: z.array(z.lazy(() => state)) })
  .meta({ id: "State" });

const chart = describing<Chart>("Statechart")(
  z.object({
    id: z.string(),
    states: z.array(state),
    edges: z.array(z.object({ from: z.string(), to: z.string(), labels: z.array(z.string()) })),
  }),
);

export const GENERAL: Route[] = [
  route({
    id: "getSession",
    method: "get",
    path: "/api/session",
    summary: "Find what the token may do",
    answer: sessionSchema,
    handle: ({ source: { file }, token, context }) =>
      file ? { role: "viewer" as const, file } : { role: context.get("role"), viewerToken: viewerTokenOf(token) },
  }),

  route({
    id: "listDefinitions",
    method: "get",
    path: "/api/definitions/{namespace}",
    summary: "List the latest version of each definition",
    params: inNamespace,
    answer: z.array(definitionSummarySchema),
    handle: ({ source, params }) => engineOf(source).client.definitions(params),
  }),

  route({
    id: "listPools",
    method: "get",
    path: "/api/pools",
    summary: "List the token pools, with their holders and queues",
    answer: z.array(poolSchema),
    handle({ source }) {
      const { client, shared } = engineOf(source);
      return shared.ask(["pools"], () => client.pools());
    },
  }),

  route({
    id: "listMachines",
    method: "get",
    path: "/api/machines",
    summary: "Get the statechart of each machine",
    answer: z.array(chart),
    handle: charts,
  }),
];
