import { useMemo, useState, type KeyboardEvent, type ReactNode } from "react";
import type { NodeSummary } from "../../../spec/summary.js";
import type { Rect } from "../chart/rect.js";
import { count, elapsed, leafOf, plural, shortened, shortenedName, within } from "../format.js";
import { adjust, usePlace } from "../router.js";
import { useWidth } from "../ui/blocks.js";
import { Icon } from "../ui/icons.js";
import { sharesOf, toneOf } from "../ui/phase.js";
import { draw, FRAME, NAME_CHARACTERS, shapeOf, type Drawing, type IsOpen } from "./layout.js";

const MARGIN = 6;
/** Smaller than this cannot be read, so the graph scrolls instead. */
const LEAST_FIT = 0.7;
/** Sub-workflows start open where each, and all together, are about this small. */
const OPEN_UP_TO = { each: 8, all: 40 };

export interface GraphProps {
  nodes: NodeSummary[];
  path: string;
  now: number;
  /** The execution that the moment's event was for. */
  touched?: string;
  linkTo: (path: string) => string;
}

export function Graph(props: GraphProps): ReactNode {
  const { nodes, path } = props;
  const flipped = usePlace().params.fold?.split(",") ?? [];
  const isSmall = sizeOf(nodes) <= OPEN_UP_TO.all;
  const isOpen: IsOpen = (at, node) =>
    !!node.nodes?.length && (isSmall && node.nodes.length <= OPEN_UP_TO.each) !== flipped.includes(at);
  const flip = (at: string): void =>
    adjust({ fold: (flipped.includes(at) ? flipped.filter((each) => each !== at) : [...flipped, at]).join(",") });
  const drawing = useMemo(() => draw(nodes, path, isOpen), [JSON.stringify(shapeOf(nodes, path, isOpen))]);

  const [frame, room] = useWidth<HTMLDivElement>();
  const [zoom, setZoom] = useState<number>();
  const [width, height] = [drawing.width + 2 * MARGIN, drawing.height + 2 * MARGIN];
  const scale = zoom ?? Math.max(Math.min(room / width, 1.1), LEAST_FIT);
  return (
    <div className="graph">
      <div ref={frame} className="graph-frame">
        <svg
          viewBox={`${-MARGIN} ${-MARGIN} ${width} ${height}`}
          width={Math.floor(width * scale)}
          height={Math.floor(height * scale)}
          role="group"
          aria-label="Graph"
        >
          <marker
            id="arrow"
            viewBox="0 0 8 8"
            refX="2"
            refY="4"
            markerWidth="8"
            markerHeight="8"
            markerUnits="userSpaceOnUse"
          >
            <path d="M0 0.500 7 4 0 7.500z" />
          </marker>
          <Part {...props} drawing={drawing} flip={flip} />
        </svg>
      </div>
      {(width > room || height > 480) && (
        <div className="zoom segments">
          <button aria-label="Zoom out" onClick={() => setZoom(Math.max(scale / 1.25, 0.1))}>
            <Icon name="minus" />
          </button>
          <button aria-label="Zoom in" onClick={() => setZoom(Math.min(scale * 1.25, 2))}>
            <Icon name="plus" />
          </button>
        </div>
      )}
    </div>
  );
}

function sizeOf(nodes: NodeSummary[] = []): number {
  return nodes.reduce((sum, node) => sum + 1 + sizeOf(node.nodes), 0);
}

type PartProps = GraphProps & { drawing: Drawing; flip: (path: string) => void };

function Part(props: PartProps): ReactNode {
  const { drawing, nodes } = props;
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const isReached = (name: string): boolean => byName.get(name)!.state !== undefined || byName.get(name)!.kept === true;
  return (
    <>
      {drawing.finally && (
        <g className="finally">
          <rect {...drawing.finally} rx={12} />
          <text x={drawing.finally.x + FRAME.padding + 2} y={drawing.finally.y + 15}>
            finally
          </text>
        </g>
      )}
      {drawing.edges.map(({ from, to, path }) => (
        <path
          key={`${from} ${to}`}
          className={isReached(to) ? "edge" : "edge unreached"}
          d={path}
          markerEnd="url(#arrow)"
        />
      ))}
      {drawing.nodes.map(({ name, inner, ...rect }) => (
        <Node key={name} {...props} node={byName.get(name)!} rect={rect} inner={inner} />
      ))}
    </>
  );
}

function Node({
  node,
  rect,
  inner,
  ...props
}: PartProps & { node: NodeSummary; rect: Rect; inner?: Drawing }): ReactNode {
  const { now, touched, linkTo, flip } = props;
  const { x, y, width, height } = rect;
  const path = within(props.path, node.name);
  const [tone, caption] = [toneOf(node), captionOf(node, now)];
  const isTouched = touched === path || (!inner && touched?.startsWith(`${path}/`));
  const nameY = inner ? 19 : node.counts ? 15 : 17;
  const press = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    flip(path);
  };
  return (
    <g transform={`translate(${x} ${y})`}>
      <a
        className={`node tone-${tone} ${inner ? "open" : ""} ${node.state || node.kept ? "" : "unreached"}`}
        href={linkTo(path)}
        aria-label={`${node.name}: ${tone}`}
      >
        <title>
          {[`${node.name}: ${tone}`, node.failure?.message ?? node.waiting?.message].filter(Boolean).join("\n")}
        </title>
        {isTouched && <rect className="halo" x={-4} y={-4} width={width + 8} height={height + 8} rx={13} />}
        <rect className="body" width={width} height={height} rx={9} />
        <Icon name={tone} x={11} y={nameY - 8} />
        <text className="name" x={34} y={nameY}>
          {shortenedName(node.name, NAME_CHARACTERS)}
        </text>
        {!inner && (
          <text className="caption" x={12} y={node.counts ? 32 : 36}>
            {shortened(caption, Math.floor((width - 16) / 6))}
          </text>
        )}
        {node.counts && <Shares node={node} width={width - 24} />}
      </a>
      {inner && (
        <g transform={`translate(${(width - inner.width) / 2} ${FRAME.heading})`}>
          <Part {...props} nodes={node.nodes!} path={path} drawing={inner} />
        </g>
      )}
      {!!node.nodes?.length && (
        <g
          className="fold"
          role="button"
          tabIndex={0}
          aria-expanded={!!inner}
          aria-label={`${inner ? "Fold" : "Unfold"} ${node.name}`}
          onClick={() => flip(path)}
          onKeyDown={press}
        >
          <rect x={width - 30} y={inner ? 8 : 6} width={22} height={22} rx={6} />
          <Icon name={inner ? "minus" : "plus"} x={width - 27} y={inner ? 11 : 9} />
        </g>
      )}
    </g>
  );
}

function Shares({ node, width }: { node: NodeSummary; width: number }): ReactNode {
  let x = 12;
  return sharesOf(node.counts!).map(([phase, share]) => {
    const length = (share / node.counts!.total) * width;
    return (
      <rect
        key={phase}
        className={`share tone-${phase}`}
        x={(x += length) - length}
        y={42}
        width={Math.max(length, 1.5)}
        height={3}
      />
    );
  });
}

function captionOf(node: NodeSummary, now: number): string {
  const { phase, state, counts, failure, waiting, attempts = 0 } = node;
  if (node.kept) return "Kept";
  if (node.cache === "hit") return "From the cache";
  if (counts)
    return counts.failed > 0
      ? `${count(counts.succeeded)} ok, ${count(counts.failed)} failed`
      : `${count(counts.succeeded)} of ${plural(counts.total, "shard")}`;
  if (failure) return failure.code === "Error" ? "Failed" : failure.code;
  if (!state) return phase === "Pending" ? "Not reached" : phase;
  if (waiting)
    return waiting.reason === "Approval"
      ? "Needs approval"
      : waiting.reason === "Value"
        ? "Needs a value"
        : waiting.reason;
  const time = elapsed(node.createdAt, node.finishedAt, now)!;
  if (attempts > 1) return `${time}, ${attempts} attempts`;
  if (phase === "Succeeded") return node.nodes ? `${plural(node.nodes.length, "node")}, ${time}` : time;
  return phase === "Running" ? `Running, ${time}` : leafOf(state);
}
