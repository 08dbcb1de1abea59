// A statechart's states as boxes. All measures are in cells.
import type { Chart } from "../../chart.js";
import { grouped, type Arrow, type Node } from "./groups.js";
import type { Places } from "./places.js";
import { boundsOf, grown, type Rect } from "./rect.js";

export const CELL = 8;

export interface Box extends Rect, Omit<Node, "children"> {
  children: Box[];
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
const ROW_GAP = 6;

/** For the page's own font, a little generously. */
export function textWidth(text: string, fontSize: number): number {
  const narrow = text.replaceAll(/[^iljtfr .,[\]()I]/g, "").length;
  return (narrow * 0.34 + (text.length - narrow) * 0.62) * fontSize;
}

export function labelSize({ lines }: Link): Pick<Rect, "width" | "height"> {
  const width = Math.max(...lines.map((line) => textWidth(line.text, 11.5))) + 8;
  return { width: width / CELL, height: (lines.length * 13 + 4) / CELL };
}

export function arrange(chart: Chart, places: Places["states"]): { boxes: Box[]; links: Link[] } {
  const { nodes, arrows } = grouped(chart);
  const links = linksOf(arrows);
  if (links.some((link) => link.from === ""))
    nodes.push({ id: "", name: "any state", kind: "any", initial: false, children: [] });
  let foot = Math.max(0, ...Object.values(places).map(([, y, , height = LEAF_HEIGHT]) => y + height));

  const leafOf = ({ name, kind }: Node): Rect => {
    const least = kind === "any" ? 10 : Math.ceil((textWidth(name, 13) + 28) / CELL / 2) * 2;
    const [x, y, width = least, height = kind === "any" ? 3 : LEAF_HEIGHT] = places[name] ?? [
      0,
      (foot += LEAF_HEIGHT + ROW_GAP),
    ];
    return { x, y, width, height };
  };
  const boxOf = (node: Node): Box => {
    const children = node.children.map(boxOf);
    return { ...node, children, ...(children.length > 0 ? frameOf(node, children, links) : leafOf(node)) };
  };
  return { boxes: nodes.map(boxOf).flatMap(flatten), links };
}

/** Whether a line from a frame to a box within it comes from the left, as it does unless the box is well to the right. */
export function isOnTheLeft(box: Box, content: Box[]): boolean {
  const { x, width } = boundsOf(content);
  return box.x + box.width / 2 <= x + width * 0.75;
}

/** Around its children, with room for the label of each line from it to one of them. */
function frameOf({ id, kind }: Node, children: Box[], links: Link[]): Rect {
  const content = boundsOf(children);
  const labels = links.flatMap((link) => {
    const target = link.from === id && children.flatMap(flatten).find((box) => box.id === link.to);
    if (!target) return [];
    const width = Math.ceil(labelSize(link).width);
    return { ...target, x: isOnTheLeft(target, children) ? target.x - width : target.x + target.width, width };
  });
  const frame = grown(boundsOf([content, ...labels]), kind === "group" && labels.length === 0 ? 2 : 3);
  if (kind === "group") return frame;
  return { ...frame, y: content.y - HEADING, height: content.height + HEADING + 3 };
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

export const flatten = (box: Box): Box[] => [box, ...box.children.flatMap(flatten)];
