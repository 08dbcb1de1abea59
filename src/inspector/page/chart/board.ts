import { CELL, labelSize, textWidth, type Box, type Link, type Rect } from "./boxes.js";
import { cheapestWay, MOVES, type End, type Point, type Terrain } from "./search.js";

export interface Wire {
  link: Link;
  /** Every cell on its way, from the source's border to the target's. */
  cells: Point[];
  label: Rect;
  /** Among the lines that were there before it. */
  cost: number;
}

/** What a line pays for each thing that it does. One cell of length costs 1. */
const COST = {
  bend: 9,
  crossing: 45,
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

/** The grid on which a statechart's lines are found, each the cheapest that those already on it leave. */
export class Board {
  readonly wires = new Map<Link, Wire>();
  private readonly width: number;
  private readonly height: number;
  private readonly ground: Float32Array;
  /** How many lines cross each cell: across, and down. */
  private readonly lines: [Int8Array, Int8Array];
  private readonly labels: Int8Array;
  private readonly solids: Rect[];

  constructor(private readonly boxes: Box[]) {
    this.width = Math.max(...boxes.map((box) => box.x + box.width)) + 14;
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

  lay(wire: Wire): Wire {
    this.wires.set(wire.link, wire);
    this.mark(wire, 1);
    return wire;
  }

  lift(link: Link): void {
    if (this.wires.has(link)) this.mark(this.wires.get(link)!, -1);
    this.wires.delete(link);
  }

  find(link: Link, strictness: number): Wire {
    const [source, target] = this.endsOf(link);
    const terrain = this.terrainFor(link, strictness);
    // Two lines that met at a border, from its two sides, would read as one.
    const portCost = ({ cells, heading, offCentre }: Port): number =>
      offCentre * COST.offCentre + (this.lines[heading & 1]![this.indexOf(cells[0]!)] ? COST.overlap : 0);
    const endsAt = (box: Box, isWithin: boolean, turn: number): (End & Port)[] =>
      portsOf(box, isWithin).map((port) => ({
        ...port,
        cell: this.indexOf(port.cells[STUB]!),
        heading: (port.heading + turn) % 4,
        cost: port.cells
          .slice(1)
          .reduce((sum, cell) => sum + terrain.costOf(this.indexOf(cell), port.heading), portCost(port)),
      }));
    const [starts, goals] = [endsAt(source, encloses(source, target), 0), endsAt(target, encloses(target, source), 2)];
    const { start, goal, cells } = cheapestWay(terrain, starts, goals, grown(target, STUB));
    return this.priced({
      link,
      cells: [...start.cells.slice(0, STUB), ...cells, ...goal.cells.slice(0, STUB).reverse()],
    });
  }

  /** With the best place for its label, and what the two cost as the board is now. */
  priced({ link, cells }: Pick<Wire, "link" | "cells">): Wire {
    const terrain = this.terrainFor(link, 1);
    const headings = cells.slice(1).map(([x], step) => (x === cells[step]![0] ? 1 : 0));
    const { label, cost } = this.placeLabel(link, cells);
    const steps = headings
      .slice(1)
      .map(
        (heading, step) =>
          terrain.costOf(this.indexOf(cells[step + 1]!), heading) + (heading === headings[step] ? 0 : COST.bend),
      );
    return { link, cells, label, cost: steps.reduce((sum, each) => sum + each, cost) };
  }

  private endsOf({ from, to }: Link): [Box, Box] {
    return [from, to].map((id) => this.boxes.find((box) => box.id === id)!) as [Box, Box];
  }

  private terrainFor(link: Link, strictness: number): Terrain {
    const { width, height, lines, labels } = this;
    const [source, target] = this.endsOf(link);
    const ground = this.ground.slice();
    for (const box of this.boxes) {
      if (box.children.length > 0 && !encloses(box, source) && !encloses(box, target))
        this.paint(ground, box, box === source || box === target ? COST.solid : COST.foreign);
    }
    const costOf = (cell: number, heading: number): number => {
      const along = lines[heading & 1]!;
      const side = heading & 1 ? 1 : width;
      const met = along[cell] ? COST.overlap : lines[1 - (heading & 1)]![cell] ? COST.crossing * strictness : 0;
      const beside = along[cell - side] || along[cell + side] ? COST.beside : 0;
      return ground[cell]! + met + beside + (labels[cell] ? COST.label * strictness ** 2 : 0);
    };
    return { width, height, bendCost: COST.bend, costOf };
  }

  private mark({ cells, label }: Wire, sign: 1 | -1): void {
    for (let step = 1; step < cells.length; step++) {
      const [from, to] = [cells[step - 1]!, cells[step]!];
      for (const cell of [from, to]) this.lines[from[0] === to[0] ? 1 : 0][this.indexOf(cell)]! += sign;
    }
    this.paint(this.labels, grown(label, 0.4), sign);
  }

  /** On its line, or touching it, where it hides the least. */
  private placeLabel(link: Link, cells: Point[]): { label: Rect; cost: number } {
    const { width, height } = labelSize(link);
    const [endX, endY] = cells.at(-1)!;
    const taken = [
      ...this.solids,
      ...[...this.wires.values()].map((wire) => wire.label),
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
        let cost = Math.abs(shift) * 7 + (Math.abs(step - cells.length) / cells.length) * 3;
        const [margin, breathing] = [grown(label, 0.25), grown(label, 0.9)];
        for (const rect of taken) cost += overlaps(margin, rect) ? COST.solid : overlaps(breathing, rect) ? 6 : 0;
        for (const frame of frames) if (overlaps(label, frame) && !contains(frame, label)) cost += 8;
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
    // A box has room on its left for the labels of the lines to its own children.
    if (isWithin && dx !== -1) return [];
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

function contains(outer: Rect, { x, y, width, height }: Rect): boolean {
  return x >= outer.x && y >= outer.y && x + width <= outer.x + outer.width && y + height <= outer.y + outer.height;
}
