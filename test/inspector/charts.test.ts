import { expect, test } from "vitest";
import { charts, mermaidOf } from "../../src/inspector/chart.js";
import { layOut, nameOf } from "../../src/inspector/page/chart/layout.js";
import { PLACES } from "../../src/inspector/page/chart/places.js";
import { boundsOf, grown, type Rect } from "../../src/inspector/page/chart/rect.js";
import { draw } from "../../src/inspector/page/graph/layout.js";
import { timeScaleOf } from "../../src/inspector/page/run/time-scale.js";
import type { Span } from "../../src/spec/scene.js";
import type { NodeSummary } from "../../src/spec/summary.js";

const INTRODUCTION = `# Machines

Each execution is one of these XState machines, and so is each token pool. \`sortie chart MACHINE\` prints a diagram, and the
[inspector](inspector.md) draws it with an execution's state and path lit.

A label is an event, or in brackets the guard of a transition that needs none. Transitions that change only the context are
left out. This page is generated: after changing a machine, run \`npx vitest run test/inspector/charts.test.ts -u\`.
`;

test("docs/machines.md has the present diagrams (run this file with -u to update it)", async () => {
  const sections = charts().map((chart) => `## ${chart.id}\n\n\`\`\`mermaid\n${mermaidOf(chart)}\n\`\`\`\n`);
  await expect([INTRODUCTION, ...sections].join("\n")).toMatchFileSnapshot("../../docs/machines.md");
});

const overlaps = (a: Rect, b: Rect) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/** Binding, CheckingCache, Running, Stopping and Concluding are each joined to all the others, which no plane allows. */
const UNAVOIDABLE = ["workflow: CheckingCache Running crosses Binding Stopping"];

test.each(charts())("the drawing of $id has every transition, and nothing in it collides (see places.ts)", (chart) => {
  const { boxes, wires } = layOut(chart);
  const drawn = wires.flatMap(({ link }) => link.sources.map((from) => `${from} ${link.to}`));
  const moves = chart.edges.filter(({ from, to }) => from !== to).map(({ from, to }) => `${from} ${to}`);
  expect(new Set(drawn)).toEqual(new Set(moves));

  const lines = wires.map(({ link, label, points }) => {
    const ends = [link.from, link.to].map((id) => boxes.find((box) => box.id === id)!);
    const dots = points.map((point) => grown({ ...point, width: 0, height: 0 }, 0.01));
    const parts = dots.slice(1).map((dot, position) => boundsOf([dots[position]!, dot]));
    expect(overlaps(ends[0]!, dots[0]!) && overlaps(ends[1]!, dots.at(-1)!), `the ends of ${link.to}`).toBe(true);
    return { name: ends.map(nameOf).join(" "), label, parts };
  });
  expect(lines.map(({ name }) => name)).toEqual(expect.arrayContaining(Object.keys(PLACES[chart.id]!.ways)));
  const states = boxes.filter((box) => box.children.length === 0);
  const collisions = lines.flatMap(({ name, label, parts }, position) => {
    const meets = (rect: Rect) => parts.some((part) => overlaps(part, rect));
    const hides = (rect: Rect) => overlaps(label, rect) || meets(grown(rect, -0.1));
    return [
      ...states.filter(hides).map((state) => `hides ${state.name}`),
      ...lines.filter((other) => other.name !== name && hides(other.label)).map((other) => `hides ${other.name}`),
      ...lines.slice(0, position).flatMap((other) => (other.parts.some(meets) ? `crosses ${other.name}` : [])),
    ].map((what) => `${chart.id}: ${name} ${what}`);
  });
  expect(collisions).toEqual(UNAVOIDABLE.filter((each) => each.startsWith(chart.id)));
});

test("a state and a transition with no place are drawn all the same", () => {
  const state = (id: string) => ({ id, name: id, initial: false, states: [] });
  const edges = [{ from: "A", to: "B", labels: ["go"] }];
  const { boxes, wires } = layOut({ id: "new", states: [state("A"), state("B")], edges });
  expect(overlaps(boxes[0]!, boxes[1]!)).toBe(false);
  expect(wires[0]!.points.map(({ y }) => y)).toEqual([boxes[0]!.y + boxes[0]!.height, boxes[1]!.y]);
});

test("a graph takes any name, leaves out implied edges, and keeps its nodes apart", () => {
  const node = (name: string, after: string[], rest = {}): NodeSummary => ({
    name,
    after,
    kind: "task",
    phase: "Pending",
    ...rest,
  });
  const nodes = [
    node("constructor", []),
    node("inner", ["constructor"], { kind: "workflow", nodes: [node("a", []), node("b", [])] }),
    node("end", ["constructor", "inner"]),
    node("tidy", [], { finally: true }),
  ];
  const drawing = draw(nodes, "", (_, { nodes }) => nodes !== undefined);
  expect(drawing.edges.map(({ from, to }) => `${from} ${to}`)).toEqual(["constructor inner", "inner end"]);
  expect(drawing.edges.map(({ path }) => path).join()).not.toMatch(/NaN|undefined/);
  expect(drawing.nodes.filter((one) => drawing.nodes.some((other) => one !== other && overlaps(one, other)))).toEqual(
    [],
  );
});

test("a timeline draws a long wait short, and still tells the time after it", () => {
  const lane = (kind: Span["kind"], from: number, to?: number) => ({
    path: "",
    label: "",
    depth: 0,
    phase: "Running" as const,
    spans: [{ kind, from, to }],
  });
  const day = 86_400_000;
  const scale = timeScaleOf([lane("running", 0, 600), lane("waiting", 600, day), lane("running", day)], day + 400);
  expect([600, day, day + 400].map((time) => scale.positionOf(time))).toEqual([600, 750, 1150]);
  expect([0, 500, 700, 850].map((position) => scale.elapsedAt(position))).toEqual([0, 500, undefined, day + 100]);
  expect(timeScaleOf([lane("waiting", 0)], day)).toMatchObject({ length: day, breaks: [] });
});
