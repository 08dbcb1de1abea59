import type { Rect } from "./boxes.js";

export type Point = [x: number, y: number];

/** Right, down, left and up. A heading is a position here. */
export const MOVES: Point[] = [
  [1, 0],
  [0, 1],
  [-1, 0],
  [0, -1],
];

export interface End {
  cell: number;
  heading: number;
  cost: number;
}

export interface Terrain {
  width: number;
  height: number;
  bendCost: number;
  /** Of entering a cell, at least 1. */
  costOf(cell: number, heading: number): number;
}

/** A* over cells and headings, to goals that are all within `around`. Gives the ends that it chose, and its cells. */
export function cheapestWay<Some extends End>(
  terrain: Terrain,
  starts: Some[],
  goals: Some[],
  around: Rect,
): { start: Some; goal: Some; cells: Point[] } {
  const { width, height, bendCost } = terrain;
  const stateOf = ({ cell, heading }: End): number => cell * 4 + heading;
  const costs = new Float64Array(width * height * 4).fill(Infinity);
  const before = new Int32Array(costs.length).fill(-1);
  const goalAt = new Int16Array(costs.length).fill(-1);
  for (const [position, goal] of goals.entries()) goalAt[stateOf(goal)] = position;

  // Costs are small numbers, so a list for each whole one serves as the priority queue.
  const queue: number[][] = [];
  const reach = (x: number, y: number, heading: number, cost: number, from: number): void => {
    const state = (y * width + x) * 4 + heading;
    if (cost >= costs[state]!) return;
    costs[state] = cost;
    before[state] = from;
    const rest =
      Math.max(around.x - x, x - around.x - around.width, 0) + Math.max(around.y - y, y - around.y - around.height, 0);
    (queue[Math.floor(cost + rest)] ??= []).push(state);
  };
  for (const { cell, heading, cost } of starts) reach(cell % width, Math.floor(cell / width), heading, cost, -1);

  let [best, bestCost] = [-1, Infinity];
  for (let rank = 0; rank < queue.length && rank < bestCost; rank++) {
    for (const state of queue[rank] ?? []) {
      const cost = costs[state]!;
      const total = goalAt[state]! < 0 ? Infinity : cost + goals[goalAt[state]!]!.cost;
      if (total < bestCost) [best, bestCost] = [state, total];
      const heading = state & 3;
      const x = (state >> 2) % width;
      const y = ((state >> 2) - x) / width;
      reach(x, y, (heading + 1) & 3, cost + bendCost, state);
      reach(x, y, (heading + 3) & 3, cost + bendCost, state);
      const toX = x + MOVES[heading]![0];
      const toY = y + MOVES[heading]![1];
      if (toX > 0 && toY > 0 && toX < width && toY < height)
        reach(toX, toY, heading, cost + terrain.costOf(toY * width + toX, heading), state);
    }
  }

  const states = [best];
  while (before[states[0]!]! >= 0) states.unshift(before[states[0]!]!);
  const cells = [...new Set(states.map((state) => state >> 2))].map((cell): Point => [
    cell % width,
    Math.floor(cell / width),
  ]);
  return { start: starts.find((start) => stateOf(start) === states[0])!, goal: goals[goalAt[best]!]!, cells };
}
