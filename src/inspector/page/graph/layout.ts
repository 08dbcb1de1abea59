import { graphlib, layout } from "@dagrejs/dagre";
import type { NodeSummary } from "../../../spec/summary.js";
import { textWidth } from "../chart/boxes.js";
import type { Rect } from "../chart/rect.js";
import { shortenedName, within } from "../format.js";

export const NAME_CHARACTERS = 26;
export const FRAME = { heading: 38, padding: 12 };

const NODE = { least: 124, height: 50 };
const FINALLY_GAP = 22;

/** Each part's coordinates are its own. */
export interface Drawing {
  width: number;
  height: number;
  nodes: (Rect & { name: string; inner?: Drawing })[];
  edges: { from: string; to: string; path: string }[];
  /** The frame around the `finally` nodes. */
  finally?: Rect;
}

export type IsOpen = (path: string, node: NodeSummary) => boolean;

/** All that a drawing depends on, so that it is made again only when its shape changes. */
export function shapeOf(nodes: NodeSummary[], path: string, isOpen: IsOpen): unknown[] {
  return nodes.map((node) => {
    const at = within(path, node.name);
    return [
      node.name,
      node.after,
      node.counts?.total.toString().length,
      isOpen(at, node) && shapeOf(node.nodes!, at, isOpen),
    ];
  });
}

/** No edge enters a sub-workflow, so each is drawn on its own, and is one large node to its parent. */
export function draw(nodes: NodeSummary[], path: string, isOpen: IsOpen): Drawing {
  const main = drawPart(
    nodes.filter((node) => !node.finally),
    path,
    isOpen,
    0,
    0,
  );
  const finals = nodes.filter((node) => node.finally);
  if (finals.length === 0) return main;
  const probe = drawPart(finals, path, isOpen, 0, 0);
  const size = { width: probe.width + 2 * FRAME.padding, height: probe.height + 28 + FRAME.padding };
  const frame = {
    ...size,
    x: Math.max(main.width - size.width, 0),
    y: freeBelow(main, main.width - size.width) + FINALLY_GAP,
  };
  const last = drawPart(finals, path, isOpen, frame.x + FRAME.padding, frame.y + 28);
  return {
    width: Math.max(main.width, frame.width),
    height: Math.max(main.height, frame.y + frame.height),
    nodes: [...main.nodes, ...last.nodes],
    edges: [...main.edges, ...last.edges],
    finally: frame,
  };
}

/** Edges that reach a node may come from lower ones, so the nodes that lead into the corner count too. */
function freeBelow({ nodes, edges }: Drawing, left: number): number {
  const inCorner = new Set(nodes.filter((node) => node.x + node.width > left - FINALLY_GAP).map((node) => node.name));
  const leading = new Set(edges.filter((edge) => inCorner.has(edge.to)).map((edge) => edge.from));
  const bottoms = nodes.map(({ name, y, height }) =>
    inCorner.has(name) ? y + height : leading.has(name) ? y + height / 2 : 0,
  );
  return Math.max(0, ...bottoms);
}

function drawPart(nodes: NodeSummary[], path: string, isOpen: IsOpen, left: number, top: number): Drawing {
  if (nodes.length === 0) return { width: 0, height: 0, nodes: [], edges: [] };
  const graph = new graphlib.Graph().setGraph({ rankdir: "LR", ranksep: 36, nodesep: 18, edgesep: 14 });
  // A node may have any name, such as `constructor`, so dagre is given numbers.
  const ids = new Map(nodes.map((node, position) => [node.name, `n${position}`]));
  const sized = nodes.map((node) => {
    const at = within(path, node.name);
    const inner = isOpen(at, node) ? draw(node.nodes!, at, isOpen) : undefined;
    const name = textWidth(shortenedName(node.name, NAME_CHARACTERS), 13.5) + (node.kind === "workflow" ? 72 : 50);
    const width = Math.ceil(
      Math.max(NODE.least, name, node.kind === "array" ? 150 : 0, inner ? inner.width + 2 * FRAME.padding : 0),
    );
    const box = {
      name: node.name,
      inner,
      width,
      height: inner ? inner.height + FRAME.heading + FRAME.padding : NODE.height,
      x: 0,
      y: 0,
    };
    graph.setNode(ids.get(node.name)!, box);
    return box;
  });
  const pairs = essentialEdges(nodes).map((pair) => ({ ...pair, route: { points: [] as { x: number; y: number }[] } }));
  for (const { from, to, route } of pairs) graph.setEdge(ids.get(from)!, ids.get(to)!, route);
  layout(graph);

  const placed = new Map(
    sized.map((box) => [box.name, { ...box, x: left + box.x - box.width / 2, y: top + box.y - box.height / 2 }]),
  );
  // A curve keeps to the gap between two columns, where it can meet no node.
  const halfWidths = new Map<number, number>();
  for (const { x, width } of sized)
    halfWidths.set(Math.round(x), Math.max(halfWidths.get(Math.round(x)) ?? 0, width / 2));
  const columnAt = (x: number, y: number): { start: number; end: number; y: number }[] => {
    const half = halfWidths.get(Math.round(x));
    return half === undefined ? [] : [{ start: left + x - half, end: left + x + half, y: top + y }];
  };
  const edges = pairs.map(({ from, to, route }) => {
    const [source, target] = [placed.get(from)!, placed.get(to)!];
    const centreOf = (box: Rect): { x: number; y: number } => ({
      x: box.x + box.width / 2 - left,
      y: box.y + box.height / 2 - top,
    });
    const columns = [centreOf(source), ...route.points.slice(1, -1), centreOf(target)].flatMap(({ x, y }) =>
      columnAt(x, y),
    );
    const curves = columns.slice(1).map(({ start, y }, position) => {
      const before = columns[position]!;
      const middle = (before.end + start - 6) / 2;
      return `H${before.end}C${middle} ${before.y} ${middle} ${y} ${start - 6} ${y}`;
    });
    return { from, to, path: `M${source.x + source.width} ${columns[0]!.y}${curves.join("")}H${target.x - 6}` };
  });
  const { width, height } = graph.graph() as { width: number; height: number };
  return { width, height, nodes: [...placed.values()], edges };
}

/** Without those that a longer way implies, which only cross the others. */
function essentialEdges(nodes: NodeSummary[]): { from: string; to: string }[] {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const ancestors = new Map<string, Set<string>>();
  const ancestorsOf = (name: string): Set<string> =>
    ancestors.get(name) ??
    ancestors.set(name, new Set(byName.get(name)!.after.flatMap((each) => [each, ...ancestorsOf(each)]))).get(name)!;
  return nodes.flatMap(({ name, after }) =>
    after.filter((from) => !after.some((other) => ancestorsOf(other).has(from))).map((from) => ({ from, to: name })),
  );
}
