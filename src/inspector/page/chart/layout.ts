// The general layout libraries draw a nested chart in one direction, far wider or taller than a screen.
import type { Chart } from "../../chart.js";
import { Board, grown, type Wire } from "./board.js";
import { arrange, type Box, type Link, type Rect } from "./boxes.js";

export interface Layout {
  boxes: Box[];
  wires: Wire[];
  bounds: Rect;
}

/** How much a crossing counts in each round. Lines first take their direct ways, and then make room for each other. */
const ROUNDS = [0.1, 0.5, 1];

/** Short lines go first. Then each is taken up and found again, now that it can see all the others. */
export function layOut(chart: Chart): Layout {
  const { boxes, links } = arrange(chart);
  const board = new Board(boxes);
  const spanOf = (link: Link): number => {
    const [from, to] = [link.from, link.to].map((id) => boxes.find((box) => box.id === id)!) as [Box, Box];
    return (
      Math.abs(from.x + from.width / 2 - to.x - to.width / 2) +
      Math.abs(from.y + from.height / 2 - to.y - to.height / 2)
    );
  };
  const order = links.toSorted((a, b) => spanOf(a) - spanOf(b));
  for (const strictness of ROUNDS) {
    for (const link of order) {
      board.lift(link);
      board.lay(board.find(link, strictness));
    }
  }
  for (const [position, one] of order.entries()) {
    for (const other of order.slice(0, position)) if (isEntangled(board, one, other)) trySwap(board, one, other);
  }
  const wires = [...board.wires.values()];
  const points = wires.flatMap((wire) => wire.cells.map(([x, y]) => ({ x, y, width: 0, height: 0 })));
  return { boxes, wires, bounds: grown(boundsOf([...boxes, ...wires.map((wire) => wire.label), ...points]), 1.5) };
}

/** Two lines with an end in common may each be best given the other, and yet better the other way round. */
function isEntangled({ wires }: Board, one: Link, other: Link): boolean {
  const isFar = (link: Link): boolean => wires.get(link)!.cells.length > 12;
  return (one.from === other.from || one.to === other.to) && isFar(one) && isFar(other);
}

function trySwap(board: Board, ...links: [Link, Link]): void {
  const layBoth = (find: (link: Link) => Wire): { wires: Wire[]; cost: number } => {
    for (const link of links) board.lift(link);
    const wires = links.map((link) => board.lay(find(link)));
    return { wires, cost: wires[0]!.cost + wires[1]!.cost };
  };
  const before = links.map((link) => board.wires.get(link)!);
  const old = layBoth((link) => board.priced(before[links.indexOf(link)]!));
  if (layBoth((link) => board.find(link, 1)).cost >= old.cost) layBoth((link) => old.wires[links.indexOf(link)]!);
}

function boundsOf(rects: Rect[]): Rect {
  const [x, y] = [Math.min(...rects.map((rect) => rect.x)), Math.min(...rects.map((rect) => rect.y))];
  const width = Math.max(...rects.map((rect) => rect.x + rect.width)) - x;
  return { x, y, width, height: Math.max(...rects.map((rect) => rect.y + rect.height)) - y };
}
