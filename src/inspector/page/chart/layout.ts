// The general layout libraries draw a nested chart in one direction, far wider or taller than a screen.
import type { Chart } from "../../chart.js";
import { arrange, flatten, isOnTheLeft, labelSize, type Box, type Link } from "./boxes.js";
import { PLACES } from "./places.js";
import { boundsOf, grown, type Rect } from "./rect.js";

export type Point = Record<Axis, number>;
type Axis = "x" | "y";

export interface Wire {
  link: Link;
  /** Its corners, from the source's border to the target's. */
  points: Point[];
  label: Rect;
}

/** A straight part of a line, on which one coordinate keeps a value. */
interface Lane {
  axis: Axis;
  value: number;
  labelAt?: number;
}

const OTHER = { x: "y", y: "x" } as const;

export function layOut(chart: Chart): { boxes: Box[]; wires: Wire[]; bounds: Rect } {
  const { states = {}, ways = {} } = PLACES[chart.id] ?? {};
  const { boxes, links } = arrange(chart, states);
  const wires = links.map((link) => {
    const [source, target] = [link.from, link.to].map((id) => boxes.find((box) => box.id === id)!) as [Box, Box];
    const lanes = ways[`${nameOf(source)} ${nameOf(target)}`]?.split(" ").map(readLane) ?? shortestWay(source, target);
    const points = pointsOf(lanes, source, target);
    return { link, points, label: labelOf(link, lanes, points) };
  });
  const corners = wires.flatMap(({ points }) => points.map((point) => ({ ...point, width: 0, height: 0 })));
  return { boxes, wires, bounds: grown(boundsOf([...boxes, ...wires.map((wire) => wire.label), ...corners]), 1.5) };
}

export function nameOf(box: Box): string {
  const names = flatten(box).flatMap(({ name }) => name || []);
  return box.name || `${names[0]}..${names.at(-1)}`;
}

function readLane(text: string): Lane {
  const [value, labelAt] = text.slice(1).split("@").map(Number);
  return { axis: text[0] as Axis, value: value!, labelAt };
}

function spanOf({ x, y, width, height }: Rect, axis: Axis): [number, number] {
  return axis === "x" ? [x, x + width] : [y, y + height];
}

const middleOf = ([from, to]: number[]): number => (from! + to!) / 2;

/** Straight where the two face each other, and otherwise round one corner. */
function shortestWay(source: Box, target: Box): Lane[] {
  for (const axis of ["y", "x"] as const) {
    const [one, other] = [spanOf(source, axis), spanOf(target, axis)];
    const shared = [Math.max(one[0], other[0]), Math.min(one[1], other[1])];
    if (shared[0]! < shared[1]!) return [{ axis, value: middleOf(shared) }];
  }
  return [
    { axis: "x", value: middleOf(spanOf(source, "x")) },
    { axis: "y", value: middleOf(spanOf(target, "y")) },
  ];
}

function pointOn({ axis, value }: Lane, along: number): Point {
  return axis === "x" ? { x: value, y: along } : { x: along, y: value };
}

function pointsOf(lanes: Lane[], source: Box, target: Box): Point[] {
  const [first, last] = [lanes[0]!, lanes.at(-1)!];
  if (flatten(source).includes(target)) {
    const side = isOnTheLeft(target, source.children) ? 0 : 1;
    return [source, target].map((box) => pointOn(first, spanOf(box, "x")[side]));
  }
  const borderOf = (box: Box, lane: Lane, neighbour: Lane | undefined, other: Box): Point => {
    const [from, to] = spanOf(box, OTHER[lane.axis]);
    return pointOn(lane, (neighbour?.value ?? middleOf(spanOf(other, OTHER[lane.axis]))) < from ? from : to);
  };
  return [
    borderOf(source, first, lanes[1], target),
    ...lanes.slice(1).map((lane, position) => pointOn(lanes[position]!, lane.value)),
    borderOf(target, last, lanes.at(-2), source),
  ];
}

/** Where a lane says, or else in the middle of the last. */
function labelOf(link: Link, lanes: Lane[], points: Point[]): Rect {
  const lane = lanes.find(({ labelAt }) => labelAt !== undefined) ?? lanes.at(-1)!;
  const ends = points.slice(-2).map((point) => point[OTHER[lane.axis]]);
  // The arrowhead takes some of the room.
  const { x, y } = pointOn(lane, lane.labelAt ?? middleOf(ends) + Math.sign(ends[0]! - ends[1]!) * 0.4);
  const { width, height } = labelSize(link);
  return { x: x - width / 2, y: y - height / 2, width, height };
}
