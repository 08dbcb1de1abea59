import { CELL, labelSize, textWidth, type Box, type Link, type Rect } from "./boxes.js";

export type Point = [x: number, y: number];

export interface Wire {
  link: Link;
  /** Every cell on its way, from the source's border to the target's. */
  cells: Point[];
  label: Rect;
}

/** What a line pays for each thing that it does. One cell of length costs 1. */
const COST = {
  bend: 7,
  crossing: 40,
  overlap: 400,
  beside: 1.2,
  solid: 2000,
  label: 120,
  border: 6,
  near: 1.5,
  foreign: 12,
  offCentre: 0.25,
};
/** A line leaves and meets a box straight for this long, which is the room for its arrowhead. */
const STUB = 2;
const MOVES: Point[] = [
  [1, 0],
  [0, 1],
  [-1, 0],
  [0, -1],
];

/** The grid on which a statechart's lines are found, each the cheapest that those already on it leave. */
export class Board {
  private readonly width: number;
  private readonly height: number;
  private readonly ground: Float32Array;
  /** How many lines cross each cell: across, and down. */
  private readonly lines: [Int8Array, Int8Array];
  private readonly labels: Int8Array;
  private readonly solids: Rect[];

  constructor(private readonly boxes: Box[]) {
    this.width = Math.max(...boxes.map((box) => box.x + box.width)) + 10;
    this.height = Math.max(...boxes.map((box) => box.y + box.height)) + 10;
    const size = this.width * this.height;
    [this.ground, this.labels] = [new Float32Array(size).fill(1), new Int8Array(size)];
    this.lines = [new Int8Array(size), new Int8Array(size)];
    this.solids = boxes.flatMap((box) => {
      if (box.kind === "compound") return [{ ...box, width: Math.ceil(textWidth(box.name, 12) / CELL) + 3, height: 3 }];
      return box.kind === "group" ? [] : [box];
    });
    for (const solid of this.solids) this.paint(this.ground, solid, COST.solid);
    for (const box of boxes) {
      const frame = [COST.near, COST.border - COST.near, COST.near - COST.border, -COST.near];
      for (const [inset, cost] of frame.entries()) this.paint(this.ground, grown(box, 1 - inset), cost);
    }
  }

  /** With -1, takes it off again. */
  lay({ cells, label }: Wire, sign: 1 | -1): void {
    for (let step = 1; step < cells.length; step++) {
      const [from, to] = [cells[step - 1]!, cells[step]!];
      for (const cell of [from, to]) this.lines[from[0] === to[0] ? 1 : 0][this.indexOf(cell)]! += sign;
    }
    this.paint(this.labels, grown(label, 0.4), sign);
  }

  find(link: Link, others: Wire[]): Wire & { cost: number } {
    const [source, target] = [link.from, link.to].map((id) => this.boxes.find((box) => box.id === id)!) as [Box, Box];
    const { cells, cost } = this.search(source, target);
    const { label, cost: labelCost } = this.placeLabel(link, cells, others);
    return { link, cells, label, cost: cost + labelCost };
  }

  /** A* over cells and headings. */
  private search(source: Box, target: Box): { cells: Point[]; cost: number } {
    const { width, height, lines, labels } = this;
    const ground = this.ground.slice();
    const [isInward, isOutward] = [encloses(source, target), encloses(target, source)];
    for (const box of this.boxes) {
      if (box.children.length > 0 && !encloses(box, source) && !encloses(box, target))
        this.paint(ground, box, box === source || box === target ? COST.solid : COST.foreign);
    }
    const costOf = (cell: number, heading: number): number => {
      const [along, across] = heading % 2 === 0 ? lines : [lines[1], lines[0]];
      const side = heading % 2 === 0 ? width : 1;
      const beside = along[cell - side] || along[cell + side] ? COST.beside : 0;
      return (
        ground[cell]! +
        (along[cell] ? COST.overlap : across[cell] ? COST.crossing : 0) +
        (labels[cell] ? COST.label : 0) +
        beside
      );
    };
    const stubCost = ({ cells, heading, offCentre }: Port): number =>
      cells.slice(1).reduce((sum, cell) => sum + costOf(this.indexOf(cell), heading), offCentre * COST.offCentre);
    const stateOf = (port: Port, heading: number): number => this.indexOf(port.cells[STUB]!) * 4 + heading;
    const estimate = (cell: number): number => {
      const [x, y] = [cell % width, Math.floor(cell / width)];
      return (
        Math.max(target.x - STUB - x, x - target.x - target.width - STUB, 0) +
        Math.max(target.y - STUB - y, y - target.y - target.height - STUB, 0)
      );
    };

    const starts = new Map(portsOf(source, isInward).map((port) => [stateOf(port, port.heading), port]));
    const goals = new Map(portsOf(target, isOutward).map((port) => [stateOf(port, (port.heading + 2) % 4), port]));
    const costs = new Float64Array(width * height * 4).fill(Infinity);
    const before = new Int32Array(costs.length).fill(-1);
    // Costs are small numbers, so a list for each whole one serves as the priority queue.
    const queue: number[][] = [];
    const reach = (state: number, cost: number, from: number): void => {
      if (cost >= costs[state]!) return;
      costs[state] = cost;
      before[state] = from;
      (queue[Math.floor(cost + estimate(state >> 2))] ??= []).push(state);
    };
    for (const [state, port] of starts) reach(state, stubCost(port), -1);

    let best = { state: -1, cost: Infinity };
    for (let rank = 0; rank < queue.length && rank < best.cost; rank++) {
      for (const state of queue[rank] ?? []) {
        const [cell, heading, cost] = [state >> 2, state & 3, costs[state]!];
        const total = goals.has(state) ? cost + stubCost(goals.get(state)!) : Infinity;
        if (total < best.cost) best = { state, cost: total };
        reach(cell * 4 + ((heading + 1) & 3), cost + COST.bend, state);
        reach(cell * 4 + ((heading + 3) & 3), cost + COST.bend, state);
        const [x, y] = [(cell % width) + MOVES[heading]![0], Math.floor(cell / width) + MOVES[heading]![1]];
        if (x > 0 && y > 0 && x < width && y < height)
          reach((y * width + x) * 4 + heading, cost + costOf(y * width + x, heading), state);
      }
    }

    const states = [best.state];
    while (before[states[0]!]! >= 0) states.unshift(before[states[0]!]!);
    const middle = states
      .map((state) => state >> 2)
      .filter((cell, position, all) => cell !== all[position - 1])
      .map((cell): Point => [cell % width, Math.floor(cell / width)]);
    const [first, last] = [starts.get(states[0]!)!, goals.get(best.state)!];
    return {
      cells: [...first.cells.slice(0, STUB), ...middle, ...last.cells.slice(0, STUB).reverse()],
      cost: best.cost,
    };
  }

  /** On its line, or touching it, where it hides the least. */
  private placeLabel(link: Link, cells: Point[], others: Wire[]): { label: Rect; cost: number } {
    const { width, height } = labelSize(link);
    const [endX, endY] = cells.at(-1)!;
    const taken = [
      ...this.solids,
      ...others.map((wire) => wire.label),
      { x: endX - 1, y: endY - 1, width: 2, height: 2 },
    ];
    const frames = this.boxes.filter((box) => box.children.length > 0);
    let best = { label: { x: 0, y: 0, width, height }, cost: Infinity };
    for (let step = 1; step < cells.length * 2 - 2; step++) {
      const [from, to] = [cells[step >> 1]!, cells[(step + 1) >> 1]!];
      const isDown = cells[(step >> 1) + 1]![0] === from[0];
      for (const shift of isDown ? [0, -0.5, 0.5, -1, 1] : [0, -1, 1]) {
        const x = (from[0] + to[0] - width) / 2 + (isDown ? shift * (width / 2 + 0.2) : 0);
        const y = (from[1] + to[1] - height) / 2 + (isDown ? 0 : shift * (height / 2 + 0.2));
        const label = { x, y, width, height };
        let cost = Math.abs(shift) * 5 + (Math.abs(step - cells.length) / cells.length) * 3;
        const margin = grown(label, 0.25);
        for (const rect of taken) if (overlaps(margin, rect)) cost += COST.solid;
        for (const frame of frames) if (overlaps(label, frame) && !contains(frame, label)) cost += 16;
        this.each(
          grown(label, 0.5),
          (cell) => (cost += this.lines[0][cell] || this.lines[1][cell] ? COST.crossing : 0),
        );
        if (cost < best.cost) best = { label, cost };
      }
    }
    return best;
  }

  private indexOf([x, y]: Point): number {
    return y * this.width + x;
  }

  private each({ x, y, width, height }: Rect, visit: (cell: number) => void): void {
    for (let row = Math.max(Math.ceil(y), 0); row <= Math.min(y + height, this.height - 1); row++)
      for (let column = Math.max(Math.ceil(x), 0); column <= Math.min(x + width, this.width - 1); column++)
        visit(row * this.width + column);
  }

  private paint(layer: Float32Array | Int8Array, rect: Rect, amount: number): void {
    this.each(rect, (cell) => (layer[cell]! += amount));
  }
}

interface Port {
  /** From the border away. */
  cells: Point[];
  heading: number;
  offCentre: number;
}

function portsOf({ x, y, width, height }: Box, isWithin: boolean): Port[] {
  return MOVES.flatMap(([dx, dy], side) => {
    const [length, sign] = [dx === 0 ? width : height, isWithin ? -1 : 1];
    const corner = length > 4 ? 2 : 1;
    return Array.from({ length: length + 1 - 2 * corner }, (_, position): Port => {
      const offset = position + corner;
      const [left, top] = dx === 0 ? [x + offset, dy > 0 ? y + height : y] : [dx > 0 ? x + width : x, y + offset];
      const cells = Array.from({ length: STUB + 1 }, (_, away): Point => [
        left + dx * sign * away,
        top + dy * sign * away,
      ]);
      return {
        cells,
        heading: isWithin ? (side + 2) % 4 : side,
        offCentre: (Math.abs(offset - length / 2) * 16) / length,
      };
    });
  });
}

function encloses(outer: Box, inner: Box): boolean {
  return inner.parent !== undefined && (inner.parent === outer || encloses(outer, inner.parent));
}

export function grown({ x, y, width, height }: Rect, by: number): Rect {
  return { x: x - by, y: y - by, width: width + 2 * by, height: height + 2 * by };
}

export function overlaps(a: Rect, b: Rect): boolean {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

export function contains(outer: Rect, { x, y, width, height }: Rect): boolean {
  return x >= outer.x && y >= outer.y && x + width <= outer.x + outer.width && y + height <= outer.y + outer.height;
}
