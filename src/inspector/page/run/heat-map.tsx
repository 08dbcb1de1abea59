import { useMemo, useState, type KeyboardEvent, type MouseEvent, type ReactNode } from "react";
import type { Grid } from "../../../spec/scene.js";
import { count, within } from "../format.js";
import { linkWith, usePlace } from "../router.js";
import { useWidth } from "../ui/blocks.js";
import type { Stage } from "./stage.js";

const MOST_HEIGHT = 300;
const PITCH = { least: 14, most: 36 };

/** Each has a mark of its own, drawn in a square of side 1, so that none is told by colour alone. */
const LOOKS = {
  succeeded: { cells: "0", mark: "" },
  slow: { cells: "123", mark: "M.3 .65L.5 .35L.7 .65" },
  kept: { cells: "k", mark: "M.3 .4L.7 .4M.3 .6L.7 .6" },
  failed: { cells: "f", mark: "M.3 .3L.7 .7M.7 .3L.3 .7" },
  running: { cells: "r", mark: "M.4 .3L.65 .5L.4 .7" },
  starting: { cells: "s", mark: "M.5 .3L.5 .7" },
  waiting: { cells: "w", mark: "M.5 .3L.5 .55L.68 .55" },
  aborted: { cells: "a", mark: "M.3 .7L.7 .3" },
  skipped: { cells: "-", mark: "M.3 .5L.7 .5" },
  pending: { cells: ".", mark: "" },
};
type Look = keyof typeof LOOKS;
type Tally = Partial<Record<Look, number>>;

const ORDER = Object.keys(LOOKS) as Look[];
const LOOK_OF = new Map(ORDER.flatMap((look) => LOOKS[look].cells.split("").map((cell) => [cell, look])));
/** A square of several shards shows the first of these that it has. */
const URGENCY: Look[] = [
  "failed",
  "running",
  "starting",
  "waiting",
  "slow",
  "aborted",
  "pending",
  "succeeded",
  "kept",
  "skipped",
];

export function HeatMap({ view, grid: { cells, names }, linkTo }: Stage & { grid: Grid }): ReactNode {
  const [frame, width] = useWidth<HTMLDivElement>();
  const [, first = "0", last = Infinity] = /^(\d+)-(\d+)$/.exec(usePlace().params.range ?? "") ?? [];
  const from = Number(first) < cells.length ? Number(first) : 0;
  const shown = cells.slice(from, Number(last) + 1);
  const { pitch, columns, each } = geometryOf(shown.length, width);
  const squares = useMemo(() => squaresOf(shown, each), [shown, each]);
  const total = useMemo(() => tallyOf(shown), [shown]);
  const [pointed, setPointed] = useState<number>();

  const size = pitch - (pitch > 20 ? 3 : 2);
  const cornerOf = (square: number): [number, number] => [
    (square % columns) * pitch + 1,
    Math.floor(square / columns) * pitch + 1,
  ];
  const paths = useMemo(() => {
    const byClass = new Map<string, { fills: string; marks: string }>();
    for (const [square, { look, className }] of squares.entries()) {
      const [x, y] = cornerOf(square);
      const both = byClass.get(className) ?? byClass.set(className, { fills: "", marks: "" }).get(className)!;
      both.fills += `M${x + 2} ${y + 2}h${size - 4}v${size - 4}h${4 - size}z`;
      both.marks += markAt(look, x, y, size);
    }
    return [...byClass];
  }, [squares, pitch, columns]);

  const nameOf = (index: number): string => names?.[index] ?? String(index);
  const rangeOf = (square: number): [number, number] => [
    from + square * each,
    from + Math.min((square + 1) * each, shown.length) - 1,
  ];
  const open = (square: number | undefined): void => {
    if (square === undefined) return;
    // It zooms to a neighbourhood, which makes a fuller picture than the square's own few.
    const span = each * (each <= 100 ? Math.floor(500 / each) : 1);
    const start = from + Math.floor((square * each) / span) * span;
    location.hash =
      each === 1
        ? linkTo(within(view.path, nameOf(from + square)))
        : linkWith({ range: `${start}-${start + span - 1}` });
    setPointed(undefined);
  };
  const squareAt = ({ currentTarget, clientX, clientY }: MouseEvent): number | undefined => {
    const { left, top } = currentTarget.getBoundingClientRect();
    const square =
      Math.floor((clientY - top) / pitch) * columns + Math.min(Math.floor((clientX - left) / pitch), columns - 1);
    return squares[square] && square;
  };
  const press = (event: KeyboardEvent): void => {
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (event.key === "Enter") open(pointed);
    else if (move === undefined) return;
    else setPointed(pointed === undefined ? 0 : squares[pointed + move] ? pointed + move : pointed);
    event.preventDefault();
  };
  const describe = (square: number): string => {
    const [low, high] = rangeOf(square);
    if (each === 1) return `${names ? "" : "Shard "}${nameOf(low)}: ${squares[square]!.look}`;
    const tally = tallyOf(cells.slice(low, high + 1));
    return `${count(low)} to ${count(high)}: ${ORDER.flatMap((look) => (tally[look] ? `${count(tally[look])} ${look}` : [])).join(", ")}`;
  };
  const outline = (square: number | undefined, className: string): ReactNode => {
    if (square === undefined || !squares[square]) return null;
    const [x, y] = cornerOf(square);
    return <rect className={className} x={x - 1} y={y - 1} width={size + 2} height={size + 2} rx={3} />;
  };
  const key = view.travel?.moment?.path.startsWith(within(view.path, ""))
    ? view.travel.moment.path.slice(within(view.path, "").length).split("/")[0]
    : undefined;
  const touched = key ? Math.floor(((names?.indexOf(key) ?? Number(key)) - from) / each) : undefined;

  return (
    <div className="heat-map">
      <div ref={frame}>
        {cells === "" && <p className="soft">It has no shards{view.execution?.finishedAt ? "" : " yet"}.</p>}
        {width > 0 && cells !== "" && (
          <svg
            width={columns * pitch}
            height={Math.ceil(squares.length / columns) * pitch}
            role="application"
            aria-label="Heat map. Arrow keys move, and Enter opens."
            tabIndex={0}
            onMouseMove={(event) => setPointed(squareAt(event))}
            onMouseLeave={() => setPointed(undefined)}
            onClick={(event) => open(squareAt(event))}
            onKeyDown={press}
          >
            {paths.map(([className, { fills, marks }]) => (
              <g key={className} className={`cells ${className}`}>
                <path d={fills} />
                <path className="marks" d={marks} />
              </g>
            ))}
            {outline(touched, "touched")}
            {outline(pointed, "pointed")}
          </svg>
        )}
      </div>
      <div className="row legend">
        {ORDER.filter((look) => total[look] ?? (look === "succeeded" && total.slow)).map((look) => (
          <span key={look}>
            <svg width="14" height="14" className={`cells ${look}`} aria-hidden="true">
              <path d="M2 2h10v10H2z" />
              <path className="marks" d={markAt(look, 0, 0, 14)} />
            </svg>
            {look === "succeeded"
              ? `${count((total.succeeded ?? 0) + (total.slow ?? 0))} succeeded`
              : `${count(total[look]!)} ${look === "slow" ? "of them slowly" : look}`}
          </span>
        ))}
        <span className="spacer" />
        <span className="soft" role="status">
          {pointed !== undefined && squares[pointed]
            ? describe(pointed)
            : each > 1 && `A square is ${count(each)} ${names ? "nodes" : "shards"}. Choose one to zoom in.`}
        </span>
        {shown.length < cells.length && (
          <span>
            {count(from)} to {count(from + shown.length - 1)} · <a href={linkWith({ range: undefined })}>Show all</a>
          </span>
        )}
      </div>
    </div>
  );
}

/** The largest squares that fit, and where the smallest do not, a round number of shards to each. */
function geometryOf(size: number, width: number): { pitch: number; columns: number; each: number } {
  for (let power = 1; ; power *= 10) {
    for (const each of [power, 2 * power, 5 * power]) {
      for (let pitch = PITCH.most; pitch >= PITCH.least; pitch--) {
        const columns = Math.max(Math.floor(width / pitch), 1);
        if (Math.ceil(size / each / columns) * pitch <= MOST_HEIGHT) return { pitch, columns, each };
      }
    }
  }
}

function tallyOf(cells: string): Tally {
  const byCode = new Uint32Array(128);
  for (let index = 0; index < cells.length; index++) byCode[cells.charCodeAt(index)]!++;
  const tally: Tally = {};
  for (const [cell, look] of LOOK_OF)
    if (byCode[cell.charCodeAt(0)]) tally[look] = (tally[look] ?? 0) + byCode[cell.charCodeAt(0)]!;
  return tally;
}

function squaresOf(cells: string, each: number): { look: Look; className: string }[] {
  return Array.from({ length: Math.ceil(cells.length / each) }, (_, square) => {
    const part = cells.slice(square * each, (square + 1) * each);
    const tally = tallyOf(part);
    const look = URGENCY.find((candidate) => tally[candidate])!;
    if (look === "slow")
      return { look, className: `slow shade-${part.includes("3") ? 3 : part.includes("2") ? 2 : 1}` };
    return { look, className: look === "failed" && tally.failed! < part.length / 4 ? "failed few" : look };
  });
}

function markAt(look: Look, x: number, y: number, size: number): string {
  return LOOKS[look].mark.replaceAll(
    /([\d.]+) ([\d.]+)/g,
    (_, across, down) => `${(x + across * size).toFixed(1)} ${(y + down * size).toFixed(1)}`,
  );
}
