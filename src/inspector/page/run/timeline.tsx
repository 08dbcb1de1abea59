import type { CSSProperties, ReactNode } from "react";
import type { Span } from "../../../spec/scene.js";
import { capitalized, count, lasting } from "../format.js";
import { PhaseMark } from "../ui/phase.js";
import type { Stage } from "./stage.js";
import { timeScaleOf } from "./time-scale.js";

const KINDS = ["waiting", "starting", "running"] as const;
const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const TICKS = [
  1,
  5,
  20,
  100,
  200,
  500,
  SECOND,
  2 * SECOND,
  5 * SECOND,
  10 * SECOND,
  30 * SECOND,
  MINUTE,
  2 * MINUTE,
  5 * MINUTE,
  15 * MINUTE,
  HOUR,
  3 * HOUR,
  12 * HOUR,
];
const MOST_TICKS = 7;

export function Timeline({ view: { timeline, omittedLanes, path }, now, linkTo }: Stage): ReactNode {
  const endOf = (span: Span): number => span.to ?? Math.max(now, span.from);
  const { length, breaks, positionOf, elapsedAt } = timeScaleOf(timeline, now);
  const share = (ms: number): string => `${(ms / length) * 100}%`;
  const placed = (from: number, to: number): CSSProperties => ({
    left: share(positionOf(from)),
    width: share(positionOf(to) - positionOf(from)),
  });
  const tick = TICKS.find((ms) => length / ms < MOST_TICKS) ?? Math.ceil(length / MOST_TICKS / 24 / HOUR) * 24 * HOUR;
  const ticks = Array.from({ length: Math.ceil((length * 0.96) / tick) }, (_, position) => position * tick);

  return (
    <>
      <div className="scroller">
        <table className="timeline">
          <thead>
            <tr>
              <th />
              <th className="axis">
                {ticks.map((ms) => (
                  <span key={ms} style={{ left: share(ms) }}>
                    {ms === 0 ? "0" : elapsedAt(ms) !== undefined && lasting(elapsedAt(ms)!)}
                  </span>
                ))}
              </th>
              {KINDS.map((kind) => (
                <th key={kind}>
                  <i className={`swatch ${kind}`} />
                  {capitalized(kind)}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {timeline.map((lane) => (
              <tr key={`${lane.path} ${lane.label}`}>
                <td style={{ paddingLeft: 16 + lane.depth * 16 }} title={lane.path}>
                  <PhaseMark phase={lane.phase} />
                  {lane.path === path ? lane.label : <a href={linkTo(lane.path)}>{lane.label}</a>}
                </td>
                <td className="lane" style={{ backgroundSize: `${share(tick)} 100%` }}>
                  {breaks.map(([from, to]) => (
                    <b key={from} style={placed(from, to)} title={`${lasting(to - from)} of waiting, drawn short`} />
                  ))}
                  {lane.spans.map((span, position) => (
                    <i
                      key={position}
                      className={`${span.kind} ${span.failed ? "failed" : ""}`}
                      style={placed(span.from, endOf(span))}
                      title={`${capitalized(span.kind)} for ${lasting(endOf(span) - span.from)}${span.failed ? ", and failed" : ""}`}
                    />
                  ))}
                </td>
                {KINDS.map((kind) => {
                  const ms = lane.spans.reduce(
                    (sum, span) => sum + (span.kind === kind ? endOf(span) - span.from : 0),
                    0,
                  );
                  return (
                    <td key={kind} className="soft">
                      {ms > 0 ? lasting(ms) : "–"}
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {omittedLanes !== undefined && <p className="note ruled">{count(omittedLanes)} more are not shown.</p>}
    </>
  );
}
