import type { Lane } from "../../../spec/scene.js";

type Stretch = [from: number, to: number];

/** The share of the working time that a long wait is drawn as. */
const BREAK_SHARE = 0.15;
const LEAST_BREAK_MS = 10_000;

export interface TimeScale {
  /** Of the axis, in which a break counts for less than it lasted. */
  length: number;
  breaks: Stretch[];
  positionOf: (time: number) => number;
  /** How long after the start a position is. Nothing within a break. */
  elapsedAt: (position: number) => number | undefined;
}

/** An approval can wait for days, which would leave no room for minutes of work, so such a wait is drawn short. */
export function timeScaleOf(lanes: Lane[], now: number): TimeScale {
  const stretchesOf = (some: Lane[], isWanted = (_kind: string): boolean => true): Stretch[] =>
    some
      .flatMap((lane) => lane.spans.filter((span) => isWanted(span.kind)))
      .map(({ from, to }): Stretch => [from, to ?? Math.max(now, from)])
      .sort((a, b) => a[0] - b[0]);
  const all = stretchesOf(lanes);
  const [start, end] = [all[0]![0], all.reduce((latest, [, to]) => Math.max(latest, to), 0)];
  // A sub-workflow counts as running even while all within it wait.
  const leaves = lanes.filter((lane, position) => (lanes[position + 1]?.depth ?? 0) <= lane.depth);

  const idle: Stretch[] = [];
  let busyUntil = start;
  for (const [from, to] of [...stretchesOf(leaves, (kind) => kind !== "waiting"), [end, end] as Stretch]) {
    if (from > busyUntil) idle.push([busyUntil, from]);
    busyUntil = Math.max(busyUntil, to);
  }
  const busyMs = idle.reduce((rest, [from, to]) => rest - (to - from), end - start);
  const breaks = busyMs > 0 ? idle.filter(([from, to]) => to - from > Math.max(2 * busyMs, LEAST_BREAK_MS)) : [];

  const positionOf = (time: number): number =>
    breaks.reduce((position, [from, to]) => {
      const within = Math.min(Math.max(time - from, 0), to - from);
      return position - within + (within / (to - from)) * busyMs * BREAK_SHARE;
    }, time - start);
  const elapsedAt = (position: number): number | undefined => {
    const [from, to] = breaks.findLast(([begin]) => positionOf(begin) < position) ?? [start, start];
    return position < positionOf(to) && from !== to ? undefined : to - start + position - positionOf(to);
  };
  return { length: Math.max(positionOf(end), 1), breaks, positionOf, elapsedAt };
}
