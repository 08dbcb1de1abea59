import type { ReactNode } from "react";
import type { PipelineSummary, ScheduleSummary } from "../../../spec/summary.js";
import { capitalized, clock, count } from "../format.js";
import { runLink } from "../router.js";
import { Card, Facts, Note } from "../ui/blocks.js";
import { PhaseBadge } from "../ui/phase.js";
import type { Stage } from "./stage.js";

export function ScheduledRuns({ view: { run, execution } }: Stage): ReactNode {
  const runs = execution?.schedule?.runs;
  if (!runs) return null;
  return (
    <Card title="Latest runs">
      {runs.length === 0 ? (
        <Note>None of its times has come yet.</Note>
      ) : (
        <table className="scheduled">
          <tbody>
            {runs.map(({ scheduledTime, name, phase, backfill, failure }, position) => (
              <tr key={position}>
                <td>
                  <PhaseBadge phase={phase} />
                </td>
                <td>
                  {name && (
                    <a className="strong" href={runLink({ namespace: run.namespace, name })}>
                      {name}
                    </a>
                  )}{" "}
                  {backfill && <span className="tag">backfill</span>}
                </td>
                <td className="soft" title={failure?.message}>
                  {failure && capitalized(failure.message)}
                </td>
                <td className="soft">{clock(scheduledTime)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Card>
  );
}

export function Schedule({ schedule }: { schedule: ScheduleSummary }): ReactNode {
  const { version, cron, timeZone, overlap, nextTimes, lastSkipped, backfill } = schedule;
  return (
    <Card title="Schedule" tools={<span className="tag">version {version}</span>}>
      <Facts
        facts={{
          Cron: <code>{cron}</code>,
          "Time zone": timeZone,
          Overlap: overlap,
          Next: nextTimes.length > 0 && nextTimes.slice(0, 3).map((time) => <div key={time}>{clock(time)}</div>),
          Skipped: lastSkipped && `${clock(lastSkipped.to)} (${lastSkipped.reason})`,
          Backfill:
            backfill && `${backfill.state}: ${count(backfill.succeeded)} succeeded, ${count(backfill.failed)} failed`,
        }}
      />
    </Card>
  );
}

export function Workers({
  pipeline: { version, ready, replicas, deployment, autoscale },
}: {
  pipeline: PipelineSummary;
}): ReactNode {
  return (
    <Card title="Workers" tools={<span className="tag">version {version}</span>}>
      <Facts
        facts={{
          Ready: `${count(ready)} of ${count(replicas)}`,
          Deployment: deployment && <code>{deployment}</code>,
          Scales: autoscale && `from ${autoscale.min} to ${autoscale.max}`,
          Follows: autoscale && <code>{`${autoscale.stream} / ${autoscale.consumer}`}</code>,
        }}
      />
    </Card>
  );
}
