// The general layout libraries draw a nested chart in one direction, far wider or taller than a screen.
import type { Chart } from "../../chart.js";
import { Board, grown, type Wire } from "./board.js";
import { arrange, type Box, type Link, type Rect } from "./boxes.js";

export interface Layout {
  boxes: Box[];
  wires: Wire[];
  bounds: Rect;
}

const ROUNDS = 4;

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
  const found = new Map<Link, Wire>();
  for (let round = 0; round < ROUNDS; round++) {
    for (const link of order) {
      if (found.has(link)) board.lay(found.get(link)!, -1);
      found.delete(link);
      found.set(link, board.find(link, [...found.values()]));
      board.lay(found.get(link)!, 1);
    }
  }
  const wires = [...found.values()];
  const points = wires.flatMap((wire) => wire.cells.map(([x, y]) => ({ x, y, width: 0, height: 0 })));
  return { boxes, wires, bounds: grown(boundsOf([...boxes, ...wires.map((wire) => wire.label), ...points]), 1.5) };
}

function boundsOf(rects: Rect[]): Rect {
  const [x, y] = [Math.min(...rects.map((rect) => rect.x)), Math.min(...rects.map((rect) => rect.y))];
  const width = Math.max(...rects.map((rect) => rect.x + rect.width)) - x;
  return { x, y, width, height: Math.max(...rects.map((rect) => rect.y + rect.height)) - y };
}
