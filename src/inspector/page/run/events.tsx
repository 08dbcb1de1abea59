import { useLayoutEffect, useRef, type ReactNode } from "react";
import { stringifyJson } from "../../../spec/json.js";
import type { Step } from "../../../spec/scene.js";
import { count, lasting, leafOf } from "../format.js";
import { adjust } from "../router.js";
import { Card, Note } from "../ui/blocks.js";
import { Icon } from "../ui/icons.js";
import { JsonView } from "../ui/json.js";
import type { Stage } from "./stage.js";

function Transition({ step: { from, to } }: { step: Step }): ReactNode {
  if (from === to) return <span className="soft">stays in {leafOf(to)}</span>;
  return (
    <span title={to}>
      {from && <span className="soft">{leafOf(from)} → </span>}
      {leafOf(to)}
    </span>
  );
}

export function Events({ view: { travel, run, path, records } }: Stage): ReactNode {
  const list = useRef<HTMLDivElement>(null);
  const n = travel?.moment?.n;
  useLayoutEffect(() => {
    const [box, row] = [list.current, list.current?.querySelector<HTMLElement>("[aria-current=true]")];
    box?.scrollTo(0, row ? row.offsetTop - box.clientHeight / 2 : box.scrollHeight);
  }, [n, travel?.last]);
  // Without `records` the view is of the end, which the reading has yet to reach.
  if (!travel || records === undefined)
    return <Note>Events show here once the log has been read. See the bar below.</Note>;
  const isAlone = travel.steps.every((step) => step.path === path);
  return (
    <div ref={list} className="scroller">
      <table className="events">
        <thead>
          <tr>
            {["No.", "Time", ...(isAlone ? [] : ["Execution"]), "Event", "State"].map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {travel.steps.map((step) => (
            <tr
              key={step.n}
              aria-current={step.n === n}
              className={n !== undefined && step.n > n ? "future" : undefined}
              onClick={() => adjust({ at: step.n })}
            >
              <td className="soft">{count(step.n)}</td>
              <td className="soft">+{lasting(step.at - Date.parse(run.createdAt))}</td>
              {!isAlone && <td className={step.path ? undefined : "soft"}>{step.path || run.name}</td>}
              <td className={step.failed ? "failed" : undefined}>
                <code>{step.type}</code>
                {step.failed && <Icon name="Failed" />}
              </td>
              <td>
                <Transition step={step} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** The event that the page has been moved to, what it changed, and what followed. */
export function MomentCard({ view, linkTo }: Stage): ReactNode {
  const moment = view.travel?.moment;
  if (!moment) return null;
  const { n, at, path, type, event, changes, effects, deadline } = moment;
  const subject =
    view.machine === "array" && view.path === "" && /^\d+$/.test(path) ? `shard ${path}` : path || view.run.name;
  const failure = (event.failure as { message?: string } | undefined)?.message;
  return (
    <div className="moment">
      <Card
        title={`Event ${count(n)}`}
        tools={<span className="soft">+{lasting(at - Date.parse(view.run.createdAt))}</span>}
      >
        <div className="part">
          <p className={moment.failed ? "event failed" : "event"}>
            <code>{type}</code> <span className="soft">in</span>{" "}
            {path === view.path ? subject : <a href={linkTo(path)}>{subject}</a>}
          </p>
          <Transition step={moment} />
          {failure && <p className="message">{failure}</p>}
        </div>
        <div className="part">
          <h3>Effects that followed</h3>
          <p className="effects">
            {effects.map((effect, position) => (
              <code key={position}>{effect}</code>
            ))}
            {deadline && <code>{`${deadline.name} in ${lasting(deadline.at - at)}`}</code>}
            {effects.length === 0 && !deadline && <span className="soft">None</span>}
          </p>
        </div>
        <div className="part">
          <h3>What changed</h3>
          {changes.length === 0 && <p className="soft">Nothing in the context</p>}
          <dl className="changes" tabIndex={changes.length > 4 ? 0 : undefined}>
            {changes.map(({ field, before, after }) => (
              <div key={field} title={`${field}: ${after === undefined ? "removed" : stringifyJson(after)}`}>
                <dt>{field}</dt>
                <dd>
                  {before !== undefined && <del>{shown(field, before, at)}</del>}
                  {after !== undefined && <ins>{shown(field, after, at)}</ins>}
                </dd>
              </div>
            ))}
          </dl>
        </div>
        <details className="part">
          <summary>
            <h3 className="spacer">The event as logged</h3>
            <Icon name="down" />
          </summary>
          <JsonView value={event} />
        </details>
      </Card>
    </div>
  );
}

/** A context's times are milliseconds, which mean more as a distance from the event. */
function shown(field: string, value: unknown, at: number): string {
  if (typeof value !== "number" || !/(At|By)$/.test(field)) return stringifyJson(value);
  return value === at ? "now" : value > at ? `in ${lasting(value - at)}` : `${lasting(at - value)} ago`;
}
