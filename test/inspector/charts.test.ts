import { expect, test } from "vitest";
import { charts, mermaidOf } from "../../src/inspector/chart.js";
import { grown, overlaps } from "../../src/inspector/page/chart/board.js";
import { layOut } from "../../src/inspector/page/chart/layout.js";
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

test.each(charts())("the drawing of $id has every transition, and hides no state or label", (chart) => {
  const { boxes, wires } = layOut(chart);
  const drawn = wires.flatMap(({ link }) => link.sources.map((from) => `${from} ${link.to}`));
  const moves = chart.edges.filter(({ from, to }) => from !== to).map(({ from, to }) => `${from} ${to}`);
  expect(new Set(drawn)).toEqual(new Set(moves));

  const states = boxes.filter((box) => box.children.length === 0);
  const hidden = wires.flatMap(({ link, label, cells }) => {
    const points = cells.map(([x, y]) => grown({ x, y, width: 0, height: 0 }, 0.01));
    const isHit = (rect: typeof label) =>
      overlaps(label, rect) || points.some((point) => overlaps(point, grown(rect, -0.1)));
    return [
      ...states.filter(isHit).map((state) => state.id),
      ...wires
        .filter((other) => other.link !== link && isHit(other.label))
        .map((other) => `the label to ${other.link.to}`),
    ].map((what) => `${link.from} to ${link.to} hides ${what}`);
  });
  expect(hidden).toEqual([]);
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
