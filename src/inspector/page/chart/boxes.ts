// Where a statechart's states go: top-level ones in columns, and those within each one below another.
// All measures are in cells of the grid that the lines run on.
import type { Chart, ChartEdge, ChartState } from "../../chart.js";

export const CELL = 8;

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Box extends Rect {
  id: string;
  name: string;
  /** A `group` is no state. It frames states that have transitions in common, which are then drawn once. */
  kind: "leaf" | "compound" | "group" | "any";
  initial: boolean;
  children: Box[];
  parent?: Box;
}

export interface Link {
  from: string;
  to: string;
  lines: string[];
  /** The transitions that it stands for. */
  edges: ChartEdge[];
}

const LINE_CHARACTERS = 19;
const LEAF_HEIGHT = 4;
const HEADING = 5;
const MOST_COLUMNS = 4;

/** For the page's own font, a little generously. */
export function textWidth(text: string, fontSize: number): number {
  const narrow = text.replaceAll(/[^iljtfr .,[\]()I]/g, "").length;
  return (narrow * 0.34 + (text.length - narrow) * 0.62) * fontSize;
}

export function labelSize({ lines }: Link): Pick<Rect, "width" | "height"> {
  const width = Math.max(...lines.map((line) => textWidth(line, 11))) + 6;
  return { width: width / CELL, height: (lines.length * 13 + 2) / CELL };
}

export function arrange(chart: Chart): { boxes: Box[]; links: Link[] } {
  const links = new Set(
    chart.edges.map((edge): Link => ({ ...edge, lines: edge.labels.flatMap(wrap), edges: [edge] })),
  );
  const tops = chart.states.map((state) => boxOf(state, links));
  const all = [...links];
  for (const top of tops) measure(top, all);

  const columns = columnsOf(tops, all);
  const heightOf = (column: Box[]): number => column.reduce((sum, box) => sum + box.height + 10, -10);
  const height = Math.max(...columns.map(heightOf));
  let x = 8;
  for (const [position, column] of columns.entries()) {
    const width = Math.max(...column.map((box) => box.width));
    let y = 10 + Math.floor((height - heightOf(column)) / 2);
    for (const box of column) y += move(box, x + Math.floor((width - box.width) / 2), y).height + 10;
    const isBetween = (link: Link): boolean => holds(column, link.from) && holds(columns[position + 1] ?? [], link.to);
    x +=
      width +
      Math.ceil(Math.max(7, ...all.filter(isBetween).map((link) => labelSize(link).width))) +
      (column[0]!.kind === "leaf" ? 6 : 3);
  }

  const boxes = tops.flatMap(flatten);
  const targets = boxes.filter((box) => all.some((link) => link.from === "" && link.to === box.id));
  if (targets.length > 0) {
    const middle = targets.reduce((sum, box) => sum + box.x + box.width / 2, 0) / targets.length;
    const place = { x: Math.round(middle) - 5, y: height + 18, width: 10, height: 3 };
    boxes.push({ id: "", name: "any state", kind: "any", initial: false, children: [], ...place });
  }
  return { boxes, links: all };
}

function wrap(label: string): string[] {
  const lines: string[] = [];
  for (const word of label.split(/(?<!not) /)) {
    if (lines.length > 0 && lines.at(-1)!.length + word.length < LINE_CHARACTERS) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines;
}

function boxOf({ id, name, initial, states }: ChartState, links: Set<Link>): Box {
  const children = grouped(
    states.map((state) => boxOf(state, links)),
    links,
  );
  return adopt({
    id,
    name,
    initial,
    kind: children.length > 0 ? "compound" : "leaf",
    children,
    x: 0,
    y: 0,
    width: 0,
    height: 0,
  });
}

function adopt(box: Box): Box {
  for (const child of box.children) child.parent = box;
  return box;
}

/** Three states that each lead to the same three cannot be drawn without crossings, and a frame around them can. */
function grouped(siblings: Box[], links: Set<Link>): Box[] {
  const keyOf = (link: Link): string => `${link.to} ${link.lines.join()}`;
  const from = (box: Box): Link[] => [...links].filter((link) => link.from === box.id);
  const shared = (members: Box[]): Link[] =>
    from(members[0]!).filter((link) => members.every((box) => from(box).some((other) => keyOf(other) === keyOf(link))));
  const result: Box[] = [];
  for (let first = 0, end = 1; first < siblings.length; first = end++) {
    while (end < siblings.length && shared(siblings.slice(first, end + 1)).length >= 2) end++;
    const members = siblings.slice(first, end);
    if (members.length === 1) {
      result.push(members[0]!);
      continue;
    }
    const id = members.map((box) => box.id).join("|");
    for (const link of shared(members)) {
      const same = members.flatMap(from).filter((other) => keyOf(other) === keyOf(link));
      for (const each of same) links.delete(each);
      links.add({ ...link, from: id, edges: same.flatMap((each) => each.edges) });
    }
    result.push(adopt({ ...members[0]!, id, name: "", kind: "group", initial: false, children: members }));
  }
  return result;
}

const flatten = (box: Box): Box[] => [box, ...box.children.flatMap(flatten)];
const holds = (boxes: Box[], id: string): boolean => boxes.flatMap(flatten).some((box) => box.id === id);
const even = (cells: number): number => Math.ceil(cells / 2) * 2;

/** Sizes a box, and places its children within it, with room for the labels and lanes that its lines will need. */
function measure(box: Box, links: Link[]): void {
  const nameWidth = even((textWidth(box.name, 13) + 36) / CELL);
  if (box.kind === "leaf") return void Object.assign(box, { width: Math.max(nameWidth, 12), height: LEAF_HEIGHT });
  const { children } = box;
  for (const child of children) measure(child, links);
  const leaves = children.filter((child) => child.kind === "leaf");
  const leafWidth = Math.max(...leaves.map((leaf) => leaf.width));
  for (const leaf of leaves) leaf.width = leafWidth;

  const positionOf = (id: string): number => children.findIndex((child) => holds([child], id));
  const inner = links.map((link) => ({ link, from: positionOf(link.from), to: positionOf(link.to) }));
  const skips = inner.filter(({ from, to }) => from >= 0 && to >= 0 && Math.abs(from - to) > 1).length;
  const inward = inner
    .filter(({ link, to }) => link.from === box.id && to >= 0)
    .map(({ link }) => labelSize(link).width + 4);
  const lane = 2 + Math.min(skips, 1) * 2 + Math.min(Math.floor(skips / 3), 1);
  const left = Math.max(lane, ...inward.map(Math.ceil));
  const content = Math.max(...children.map((child) => child.width), nameWidth - left - lane);

  let y = box.kind === "group" ? 2 : HEADING;
  for (const [position, child] of children.entries()) {
    move(child, left + Math.floor((content - child.width) / 2), y);
    const between = inner.filter(
      ({ from, to }) => Math.min(from, to) === position && Math.max(from, to) === position + 1,
    );
    const labelHeight = Math.max(0, ...between.map(({ link }) => labelSize(link).height));
    y += child.height + (position === children.length - 1 ? 2 : Math.ceil(labelHeight) + 3);
  }
  Object.assign(box, { width: left + content + lane, height: y });
}

function move(box: Box, x: number, y: number): Box {
  const [dx, dy] = [x - box.x, y - box.y];
  for (const each of flatten(box)) Object.assign(each, { x: each.x + dx, y: each.y + dy });
  return box;
}

/** A column for each of a few. More than that are put by their distance from the initial state. */
function columnsOf(tops: Box[], links: Link[]): Box[][] {
  if (tops.length <= MOST_COLUMNS) return tops.map((top) => [top]);
  const columns = [tops.filter((top) => top.initial)];
  for (let rest = tops.filter((top) => !top.initial); rest.length > 0;) {
    const next = rest.filter((top) => links.some((link) => holds(columns.at(-1)!, link.from) && holds([top], link.to)));
    columns.push(next.length > 0 ? next : rest);
    rest = rest.filter((top) => !columns.at(-1)!.includes(top));
  }
  return columns;
}
