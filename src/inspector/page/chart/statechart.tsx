import type { ReactNode } from "react";
import type { Travel } from "../../../spec/scene.js";
import type { Chart } from "../../chart.js";
import { get, useData } from "../api.js";
import type { Tone } from "../ui/phase.js";
import type { Wire } from "./board.js";
import type { Point } from "./search.js";
import { CELL, type Box, type Rect } from "./boxes.js";
import { layOut, type Layout } from "./layout.js";

let charts: Chart[] | undefined;
const layouts = new Map<string, Layout>();

export function useCharts(): Chart[] | undefined {
  const { data } = useData(charts ? undefined : "api/machines", undefined, get<Chart[]>);
  return (charts ??= data);
}

interface Props {
  machine: string;
  state?: string;
  tone?: Tone;
  travel?: Travel;
}

/** From faint to bright, which is also the order of drawing. */
const LIGHTS = ["untaken", "taken", "latest"] as const;

export function Statechart({ machine, state, tone = "Running", travel }: Props): ReactNode {
  const chart = useCharts()?.find((each) => each.id === machine);
  if (!chart) return <div className="statechart waiting" />;
  const { boxes, wires, bounds } = layouts.get(machine) ?? layouts.set(machine, layOut(chart)).get(machine)!;

  const isIn = ({ id }: Box, leaf: string | undefined): boolean => leaf === id || leaf?.startsWith(`${id}.`) === true;
  const lightOf = (wire: Wire): (typeof LIGHTS)[number] =>
    eventsOn(wire, travel?.latest).length > 0
      ? "latest"
      : eventsOn(wire, travel?.taken).length > 0
        ? "taken"
        : "untaken";
  const { x, y, width, height } = scaled(bounds);
  return (
    <div className={`statechart tone-${tone === "Pending" ? "Running" : tone} ${state ? "lit" : ""}`}>
      <svg
        viewBox={`${x} ${y} ${width} ${height}`}
        style={{ maxWidth: width * 1.1 }}
        role="img"
        aria-label={`The ${machine} statechart${state ? `, in state ${state}` : ""}`}
      >
        {boxes.map((box) => (
          <State
            key={box.id}
            box={box}
            light={isIn(box, state) ? "current" : travel?.visited.some((each) => isIn(box, each)) ? "visited" : ""}
          />
        ))}
        {LIGHTS.flatMap((light) => wires.filter((wire) => lightOf(wire) === light)).map((wire) => (
          <g
            key={`${wire.link.from} ${wire.link.to}`}
            className={`wire ${lightOf(wire)}`}
            data-from={wire.link.from}
            data-to={wire.link.to}
          >
            <path className="gap" d={pathOf(wire.cells.slice(1, -1))} />
            <path d={pathOf(wire.cells, 6)} />
            <path className="head" d={headOf(wire.cells)} />
            <Label wire={wire} events={eventsOn(wire, lightOf(wire) === "latest" ? travel?.latest : travel?.taken)} />
          </g>
        ))}
      </svg>
    </div>
  );
}

function eventsOn({ link }: Wire, transitions: Travel["taken"] = []): string[] {
  return transitions.flatMap(({ from, to, event }) =>
    link.sources.includes(from) && link.to === to && link.lines.some((line) => line.event === event) ? [event] : [],
  );
}

function State({ box, light }: { box: Box; light: string }): ReactNode {
  const rect = scaled(box);
  const isFrame = box.children.length > 0;
  const [x, y] = isFrame
    ? [rect.x + (box.initial ? 21 : 12), rect.y + 17]
    : [rect.x + rect.width / 2 + (box.initial ? 4 : 0), rect.y + rect.height / 2];
  return (
    <g className={`state ${box.kind} ${light}`} data-state={box.id}>
      {box.kind === "group" && <title>Each state in this frame has the transitions that start at the frame.</title>}
      <rect {...rect} rx={box.kind === "any" ? 12 : isFrame ? 10 : 7} />
      {box.initial && (
        <circle cx={rect.x + (isFrame ? 13 : 10)} cy={y} r={2.5}>
          <title>The initial state</title>
        </circle>
      )}
      <text x={x} y={y}>
        {box.name}
      </text>
    </g>
  );
}

function Label({ wire, events }: { wire: Wire; events: string[] }): ReactNode {
  const rect = scaled(wire.label);
  return (
    <>
      <rect {...rect} rx={6} />
      {wire.link.lines.map((line, position) => (
        <text
          key={position}
          className={events.length === 0 || events.includes(line.event) ? undefined : "other"}
          x={rect.x + rect.width / 2}
          y={rect.y + 8.5 + position * 13}
        >
          {line.text}
        </text>
      ))}
    </>
  );
}

function scaled({ x, y, width, height }: Rect): Rect {
  return { x: x * CELL, y: y * CELL, width: width * CELL, height: height * CELL };
}

/** A point that many pixels from one cell towards the next. */
function towards([x, y]: Point, [toX, toY]: Point, pixels: number, aside = 0): string {
  const [dx, dy] = [toX - x, toY - y];
  return `${x * CELL + dx * pixels + dy * aside} ${y * CELL + dy * pixels + dx * aside}`;
}

/** With round corners, and ending short of the arrow's tip. */
function pathOf(cells: Point[], short = 0): string {
  const corners = cells.slice(1, -1).flatMap((cell, position) => {
    const [before, after] = [cells[position]!, cells[position + 2]!];
    if (before[0] === after[0] || before[1] === after[1]) return [];
    return `L${towards(cell, before, 5)}Q${towards(cell, cell, 0)} ${towards(cell, after, 5)}`;
  });
  return `M${towards(cells[0]!, cells[0]!, 0)}${corners.join("")}L${towards(cells.at(-1)!, cells.at(-2)!, short)}`;
}

function headOf(cells: Point[]): string {
  const [tip, before] = [cells.at(-1)!, cells.at(-2)!];
  return `M${towards(tip, before, 1)}L${towards(tip, before, 8, 3.5)}L${towards(tip, before, 8, -3.5)}z`;
}
