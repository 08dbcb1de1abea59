import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { NodeSummary } from "../../src/spec/summary.js";
import { idOf, ROUGH, World } from "../support/world.js";
import { job, obey, workflow } from "./support.js";

const RUNS = process.env.SORTIE_TEST_LONG ? 5000 : 150;

/** Each node that succeeds gives `v`: its own number, plus that of each node it reads. */
interface Node {
  /** Positions of earlier nodes, modulo how many there are. */
  reads: number[];
  after: number[];
  runIf: "allSucceeded" | "anySucceeded" | "always";
  when: "true" | "false" | "even" | "error";
  own: number;
  takesMs: number;
  body:
    | { kind: "task"; fails: boolean }
    | { kind: "array"; fails: boolean[] }
    | { kind: "sleep" }
    | { kind: "workflow"; graph: Graph };
}

interface Graph {
  nodes: Node[];
  final: Node[];
  failFast: boolean;
  parallelism: number;
}

const rarely = fc.integer({ min: 0, max: 6 }).map((n) => n === 0);

function nodeOf(depth: number): fc.Arbitrary<Node> {
  const bodies: fc.WeightedArbitrary<Node["body"]>[] = [
    { weight: 6, arbitrary: fc.record({ kind: fc.constant("task" as const), fails: rarely }) },
    {
      weight: 1,
      arbitrary: fc.record({ kind: fc.constant("array" as const), fails: fc.array(rarely, { maxLength: 3 }) }),
    },
    { weight: 1, arbitrary: fc.constant({ kind: "sleep" as const }) },
  ];
  if (depth > 0)
    bodies.push({
      weight: 2,
      arbitrary: fc.record({ kind: fc.constant("workflow" as const), graph: graphOf(depth - 1) }),
    });
  return fc.record({
    reads: fc.array(fc.nat(), { maxLength: 2 }),
    after: fc.array(fc.nat(), { maxLength: 1 }),
    runIf: fc.constantFrom("allSucceeded", "allSucceeded", "anySucceeded", "always"),
    when: fc.constantFrom(...Array<"true">(12).fill("true"), "false", "even", "even", "error"),
    own: fc.integer({ min: 1, max: 9 }),
    takesMs: fc.constantFrom(0, 500, 4000),
    body: fc.oneof(...bodies),
  });
}

function graphOf(depth: number): fc.Arbitrary<Graph> {
  return fc.record({
    nodes: fc.array(nodeOf(depth), { maxLength: 3 + 3 * depth, size: "max" }),
    final: fc.array(nodeOf(0), { maxLength: 2 }),
    failFast: fc.boolean(),
    parallelism: fc.constantFrom(1, 2, 100),
  });
}

const namesAt = (positions: number[], prefix: string, count: number) =>
  count === 0 ? [] : positions.map((each) => `${prefix}${each % count}`);
const sumOf = (start: string, names: string[]) =>
  [start, ...names.map((name) => `nodes.${name}.outputs.?v.orValue(0)`)].join(" + ");

function specOf({ nodes, final, failFast, parallelism }: Graph): object {
  const part = (list: Node[], prefix: string) =>
    Object.fromEntries(
      list.map(({ reads, after, runIf, when, own, takesMs, body }, position) => {
        const read = namesAt(reads, prefix, position);
        const sum = sumOf(`inputs.x + ${own}`, read);
        const env = { OUT: `\${{ {'v': ${sum}} }}`, TAKES: `${takesMs}ms` };
        const bodies = {
          task: () => ({ task: job({ ...env, FAIL: (body as any).fails }) }),
          array: () => ({
            task: job({ TAKES: env.TAKES, FAIL: "${{ item }}" }, { array: { items: (body as any).fails } }),
          }),
          sleep: () => ({ gate: { sleep: env.TAKES } }),
          workflow: () => ({ workflow: specOf((body as any).graph), inputs: { x: `\${{ ${sum} }}` } }),
        };
        const conditions = {
          true: undefined,
          false: false,
          even: `\${{ (${sum}) % 2 == 0 }}`,
          error: "${{ 1 / (inputs.x - inputs.x) == 0 }}",
        };
        // Where the body reads nothing, the order has to be stated.
        const stated = [
          ...namesAt(after, prefix, position),
          ...(body.kind === "array" || body.kind === "sleep" ? read : []),
        ];
        return [`${prefix}${position}`, { after: stated, runIf, when: conditions[when], ...bodies[body.kind]() }];
      }),
    );
  const total = sumOf(
    "inputs.x",
    nodes.flatMap(({ body }, position) => (body.kind === "array" ? [] : [`n${position}`])),
  );
  return {
    inputs: { x: 1 },
    failFast,
    parallelism,
    nodes: part(nodes, "n"),
    finally: part(final, "f"),
    outputs: { v: `\${{ ${total} }}` },
  };
}

interface Result {
  phase: "Succeeded" | "Failed" | "Skipped";
  v: number;
  inner?: Results;
}

interface Results {
  graph: Graph;
  nodes: Map<string, Result>;
  phase: "Succeeded" | "Failed";
  v: number;
}

/** What happens if nothing is ever stopped, one node after another. */
function interpret(graph: Graph, x: number): Results {
  const nodes = new Map<string, Result>();
  for (const [prefix, list] of [
    ["n", graph.nodes],
    ["f", graph.final],
  ] as const) {
    for (const [position, { reads, after, runIf, when, own, body }] of list.entries()) {
      const read = namesAt(reads, prefix, position).map((name) => nodes.get(name)!);
      const waited = [...read, ...namesAt(after, prefix, position).map((name) => nodes.get(name)!)];
      const successes = waited.filter(({ phase }) => phase === "Succeeded").length;
      const runs = runIf === "always" || successes === waited.length || (runIf === "anySucceeded" && successes > 0);
      const v = read.reduce((sum, each) => sum + each.v, x + own);
      const end = (phase: Result["phase"], value = 0, inner?: Results) =>
        nodes.set(`${prefix}${position}`, { phase, v: phase === "Succeeded" ? value : 0, inner });
      if (!runs || when === "false" || (when === "even" && v % 2 === 1)) end("Skipped");
      else if (when === "error") end("Failed");
      else if (body.kind === "task") end(body.fails ? "Failed" : "Succeeded", v);
      else if (body.kind === "array") end(body.fails.includes(true) ? "Failed" : "Succeeded");
      else if (body.kind === "sleep") end("Succeeded");
      else {
        const inner = interpret(body.graph, v);
        end(inner.phase, inner.v, inner);
      }
    }
  }
  const v = [...nodes].reduce((sum, [name, result]) => sum + (name.startsWith("n") ? result.v : 0), x);
  return {
    graph,
    nodes,
    v,
    phase: [...nodes.values()].some(({ phase }) => phase === "Failed") ? "Failed" : "Succeeded",
  };
}

/** A node ends as the interpreter says, unless its workflow had cause to stop. `finally` always does. */
function compare(actual: NodeSummary[], expected: Results, mayBeAborted: boolean, path = "") {
  const hasFailure = [...expected.nodes].some(([name, { phase }]) => name.startsWith("n") && phase === "Failed");
  expect(actual.map((node) => node.name)).toEqual([...expected.nodes.keys()]);
  for (const node of actual) {
    const { phase, inner } = expected.nodes.get(node.name)!;
    const mayStop = !node.finally && (mayBeAborted || (expected.graph.failFast && hasFailure));
    expect(mayStop ? [phase, "Aborted", "Skipped"] : [phase], path + node.name).toContain(node.phase);
    if (node.state && phase === "Skipped") expect.fail(`${path}${node.name} ran, and should not have`);
    if (node.nodes) compare(node.nodes, inner!, mayStop, `${path}${node.name}/`);
  }
}

test(
  "random graphs end as a simple interpreter says, through faults, crashes and aborts",
  { timeout: RUNS * 1000 },
  async () => {
    const seen = new Set<string>();
    const events = fc.array(
      fc.record({ afterMs: fc.nat(3000), what: fc.constantFrom("crash", "crash", "crash", "pause", "abort") }),
      { maxLength: 3 },
    );
    const property = fc.asyncProperty(graphOf(2), events, fc.nat(), async (graph, script, seed) => {
      const world = new World({ seed, faults: seed % 2 ? ROUGH : {} });
      const pods = obey(world);
      expect((await world.answerTo(world.submit(workflow("w", specOf(graph))))).data.error).toBeUndefined();
      for (const { afterMs, what } of script) {
        await world.advance(afterMs);
        if (what === "crash") world.restart();
        else world.control("w", { type: what });
      }
      world.control("w", { type: "resume" });
      await world.settle();
      world.faults = {};
      const summary = await world.get("w");
      const expected = interpret(graph, 1);
      const mayBeAborted = script.some(({ what }) => what === "abort");
      expect(mayBeAborted ? [expected.phase, "Aborted"] : [expected.phase]).toContain(summary.phase);
      if (summary.phase === "Succeeded") expect(summary.outputs).toEqual({ v: expected.v });
      compare((await world.queries.execution(idOf("w"))).nodes!, expected, mayBeAborted);
      expect(new Set(pods.paths()).size).toBe(pods.paths().length);
      seen.add(summary.phase);
      await world.check();
    });
    await fc.assert(property, { seed: 20270102, numRuns: RUNS });
    expect([...seen].sort()).toEqual(["Aborted", "Failed", "Succeeded"]);
  },
);
