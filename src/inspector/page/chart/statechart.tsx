import { useMemo, type ReactNode } from "react";
import type { Travel } from "../../../spec/scene.js";
import type { Chart } from "../../chart.js";
import { get, useData } from "../api.js";
import type { Tone } from "../ui/phase.js";
import { CELL, type Box } from "./boxes.js";
import { layOut, type Point, type Wire } from "./layout.js";
import type { Rect } from "./rect.js";

let charts: Chart[] | undefined;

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
  const layout = useMemo(() => chart && layOut(chart), [chart]);
  if (!layout) return <div className="statechart waiting" />;
  const { boxes, wires, bounds } = layout;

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
            <path className="gap" d={pathOf(wire.points)} />
            <path d={pathOf(wire.points)} />
            <path className="head" d={headOf(wire.points)} />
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

/** A point that many pixels from one corner towards the next. */
function towards({ x, y }: Point, to: Point, pixels: number, aside = 0): string {
  const [dx, dy] = [Math.sign(to.x - x), Math.sign(to.y - y)];
  return `${x * CELL + dx * pixels + dy * aside} ${y * CELL + dy * pixels + dx * aside}`;
}

/** With round corners, and ending short of the arrow's tip. */
function pathOf(points: Point[]): string {
  const corners = points.slice(1, -1).map((corner, position) => {
    const [before, after] = [points[position]!, points[position + 2]!];
    return `L${towards(corner, before, 8)}Q${towards(corner, corner, 0)} ${towards(corner, after, 8)}`;
  });
  return `M${towards(points[0]!, points[0]!, 0)}${corners.join("")}L${towards(points.at(-1)!, points.at(-2)!, 6)}`;
}

function headOf(points: Point[]): string {
  const [tip, before] = [points.at(-1)!, points.at(-2)!];
  return `M${towards(tip, before, 1)}L${towards(tip, before, 8, 3.5)}L${towards(tip, before, 8, -3.5)}z`;
}
