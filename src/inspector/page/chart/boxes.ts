// Where a statechart's states go: top-level ones in columns, and those within each one below another.
// All measures are in cells of the grid that the lines run on.
import type { Chart } from "../../chart.js";
import { grouped, type Arrow, type Node } from "./groups.js";

export const CELL = 8;

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Box extends Rect, Omit<Node, "children"> {
  children: Box[];
  parent?: Box;
}

export interface Link {
  from: string;
  to: string;
  /** Of its label. `event` is empty in that of a guard. */
  lines: { text: string; event: string }[];
  sources: string[];
}

const LINE_CHARACTERS = 19;
const LEAF_HEIGHT = 4;
const HEADING = 5;
const MOST_COLUMNS = 4;
const ROW_GAP = 10;

/** For the page's own font, a little generously. */
export function textWidth(text: string, fontSize: number): number {
  const narrow = text.replaceAll(/[^iljtfr .,[\]()I]/g, "").length;
  return (narrow * 0.34 + (text.length - narrow) * 0.62) * fontSize;
}

export function labelSize({ lines }: Link): Pick<Rect, "width" | "height"> {
  const width = Math.max(...lines.map((line) => textWidth(line.text, 11.5))) + 8;
  return { width: width / CELL, height: (lines.length * 13 + 4) / CELL };
}

export function arrange(chart: Chart): { boxes: Box[]; links: Link[] } {
  const { nodes, arrows } = grouped(chart);
  const links = linksOf(arrows);
  const tops = nodes.map((node) => boxOf(node));
  for (const top of tops) measure(top, links);
  const { height } = spread(tops, links, 14, 10);

  const boxes = tops.flatMap(flatten);
  const targets = boxes.filter((box) => links.some((link) => link.from === "" && link.to === box.id));
  if (targets.length > 0) {
    const middle = targets.reduce((sum, box) => sum + box.x + box.width / 2, 0) / targets.length;
    // To the right, which leaves the way clear for the lines that lead back.
    const place = { x: Math.round(middle) - 1, y: height + 19, width: 10, height: 3 };
    boxes.push({ id: "", name: "any state", kind: "any", initial: false, children: [], ...place });
  }
  return { boxes, links };
}

function linksOf(arrows: Arrow[]): Link[] {
  const links = new Map<string, Link>();
  for (const { from, to, label, sources } of arrows) {
    const { lines = [] } = links.get(`${from} ${to}`) ?? {};
    links.set(`${from} ${to}`, { from, to, sources, lines: [...lines, ...wrap(label)] });
  }
  return [...links.values()];
}

function wrap(label: string): Link["lines"] {
  const lines: string[] = [];
  for (const word of label.split(/(?<!not) /)) {
    if (lines.length > 0 && lines.at(-1)!.length + word.length < LINE_CHARACTERS) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines.map((text) => ({ text, event: label.startsWith("[") ? "" : label }));
}

function boxOf(node: Node, parent?: Box): Box {
  const box: Box = { ...node, parent, children: [], x: 0, y: 0, width: 0, height: 0 };
  box.children = node.children.map((child) => boxOf(child, box));
  return box;
}

const flatten = (box: Box): Box[] => [box, ...box.children.flatMap(flatten)];
const holds = (boxes: Box[], id: string): boolean => boxes.flatMap(flatten).some((box) => box.id === id);
const isGroup = (box: Box): boolean => box.kind === "group";

/** Sizes a box, and places its children within it. */
function measure(box: Box, links: Link[]): void {
  const nameWidth = Math.ceil((textWidth(box.name, 13) + 28) / CELL / 2) * 2;
  if (box.kind === "leaf") return void Object.assign(box, { width: Math.max(nameWidth, 12), height: LEAF_HEIGHT });
  for (const child of box.children) measure(child, links);
  const leaves = box.children.filter((child) => child.kind === "leaf");
  const leafWidth = Math.max(...leaves.map((leaf) => leaf.width));
  for (const leaf of leaves) leaf.width = leafWidth;

  if (box.parent || !isGroup(box) || !box.children.some(isGroup)) return stack(box, links, nameWidth);
  const { width, height } = spread(box.children, links, 3, 3);
  Object.assign(box, { width: width + 7, height: height + 6 });
}

/** One below another, with room for the labels and lanes that their lines will need. */
function stack(box: Box, links: Link[], leastWidth: number): void {
  const { children } = box;
  const positionOf = (id: string): number => children.findIndex((child) => holds([child], id));
  const placed = links.map((link) => ({ link, from: positionOf(link.from), to: positionOf(link.to) }));
  const inner = placed.filter(({ from, to }) => from >= 0 && to >= 0);
  const detours = inner.filter(({ from, to }) => to < from || to > from + 1).length;
  const inward = placed.filter(({ link, to }) => link.from === box.id && to >= 0);
  // The leaves beside a wider child have their lanes already.
  const isEven = children.every((child) => child.kind === "leaf");
  const lane =
    2 +
    (isEven
      ? Math.min(detours, 1) * 2 + Math.min(Math.floor(detours / 3), 1) * (isGroup(box) ? 9 : 1)
      : Math.min(detours, 1));
  const left = Math.max(lane, ...inward.map(({ link }) => Math.ceil(labelSize(link).width + 2.5)));
  const content = Math.max(...children.map((child) => child.width), leastWidth - left - lane);

  let y = isGroup(box) ? 2 : HEADING;
  for (const [position, child] of children.entries()) {
    move(child, left + Math.floor((content - child.width) / 2), y);
    const between = inner.filter(
      ({ from, to }) => Math.min(from, to) === position && Math.max(from, to) === position + 1,
    );
    const labelHeight = Math.max(0, ...between.map(({ link }) => labelSize(link).height));
    const gap = Math.max(Math.ceil(labelHeight + 2.5), isGroup(box) && detours > 1 ? 7 : 4);
    y += child.height + (position === children.length - 1 ? 2 : gap);
  }
  Object.assign(box, { width: left + content + lane, height: y });
}

/** Side by side. Where there are many, or a group among them, neighbouring leaves share a column. */
function spread(boxes: Box[], links: Link[], left: number, top: number): Pick<Rect, "width" | "height"> {
  const isCrowded = boxes.length > MOST_COLUMNS || boxes.some(isGroup);
  const columns: Box[][] = [];
  for (const box of boxes) {
    const last = columns.at(-1);
    if (isCrowded && box.kind === "leaf" && last?.[0]!.kind === "leaf" && last.length < MOST_COLUMNS) last.push(box);
    else columns.push([box]);
  }
  const heightOf = (column: Box[]): number => column.reduce((sum, box) => sum + box.height + ROW_GAP, -ROW_GAP);
  const height = Math.max(...columns.map(heightOf));
  let x = left;
  for (const [position, column] of columns.entries()) {
    const width = Math.max(...column.map((box) => box.width));
    let y = top + Math.floor((height - heightOf(column)) / 2);
    for (const box of column) y += move(box, x + Math.floor((width - box.width) / 2), y).height + ROW_GAP;
    const onward = links.filter((link) => holds(column, link.from) && holds(columns[position + 1] ?? [], link.to));
    const room = Math.ceil(Math.max(7, ...onward.map((link) => labelSize(link).width)));
    x += width + (position === columns.length - 1 ? 0 : room + (column[0]!.kind === "compound" ? 2 : 8));
  }
  return { width: x - left, height };
}

function move(box: Box, x: number, y: number): Box {
  const [dx, dy] = [x - box.x, y - box.y];
  for (const each of flatten(box)) Object.assign(each, { x: each.x + dx, y: each.y + dy });
  return box;
}
