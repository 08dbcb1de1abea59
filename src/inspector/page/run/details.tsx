import type { ReactNode } from "react";
import type { Given } from "../../../spec/scene.js";
import type { AttemptSummary, ExecutionSummary } from "../../../spec/summary.js";
import { download, runUrl, useData } from "../api.js";
import { capitalized, clock, count, elapsed, lasting } from "../format.js";
import { adjust, runLink, withParams } from "../router.js";
import { useSession } from "../session.js";
import { Card, Facts, Note, Prose } from "../ui/blocks.js";
import { Icon } from "../ui/icons.js";
import { JsonView } from "../ui/json.js";
import { PhaseMark } from "../ui/phase.js";
import type { Stage } from "./stage.js";
import { Schedule, Workers } from "./standing.js";

const MOST_SHOWN_BYTES = 256 * 1024;

/** The side column is then long, so `About` goes in the other. */
export function isCrowded({ view: { execution, travel, grid } }: Stage): boolean {
  return execution !== undefined && !grid && (travel?.moment !== undefined || !!execution.attempts?.length);
}

export function Details(stage: Stage): ReactNode {
  const { execution, why, plugin, travel } = stage.view;
  if (!execution) return <About {...stage} />;
  const hasAdvice = why && !travel?.moment && execution.phase !== "Running" && why.next.length > 0;
  return (
    <>
      {hasAdvice && (
        <Card title="What to do">
          <ul className="advice">
            {why.next.map((line) => (
              <li key={line}>
                <Prose text={line} />
              </li>
            ))}
          </ul>
        </Card>
      )}
      {execution.phase === "Succeeded" && <Outputs {...stage} execution={execution} />}
      {!!execution.attempts?.length && (
        <Card title="Attempts">
          {execution.attempts.toReversed().map((attempt, position) => (
            <Attempt key={attempt.attempt} {...stage} attempt={attempt} isLatest={position === 0} />
          ))}
        </Card>
      )}
      {execution.schedule && <Schedule schedule={execution.schedule} />}
      {execution.pipeline && <Workers pipeline={execution.pipeline} />}
      <Inputs {...stage} />
      {!isCrowded(stage) && <About {...stage} />}
      {plugin && (
        <Card title="Plugin state" tools={<span className="tag">{`${plugin.id}, version ${plugin.version}`}</span>}>
          <JsonView value={plugin.state} />
        </Card>
      )}
    </>
  );
}

function Outputs({ view: { run, path }, execution }: Stage & { execution: ExecutionSummary }): ReactNode {
  const { file } = useSession();
  const { outputs, storedOutputs: stored } = execution;
  const url = runUrl(run, "outputs", { path });
  const { data, error } = useData<unknown>(stored && !file && stored.bytes <= MOST_SHOWN_BYTES ? url : undefined);
  const value = stored ? data : outputs;
  if (!stored && Object.keys(outputs).length === 0) return null;
  const save = stored && !file && (
    <button className="quiet" onClick={() => void download(url, `${run.name}-outputs.json`)}>
      <Icon name="download" /> Download
    </button>
  );
  return (
    <Card title="Outputs" tools={save}>
      {value ? (
        <JsonView value={value} />
      ) : (
        <Note>
          {error?.message ?? `${count(stored!.bytes)} bytes, in the data store${file ? " and not in this log" : ""}.`}
        </Note>
      )}
    </Card>
  );
}

/** A dynamic step has no inputs until it has its workflow. They also wait until the log has been read. */
export function useGiven({ view }: Stage): Given | undefined {
  const isReady =
    view.execution &&
    view.records !== undefined &&
    view.reading === undefined &&
    view.execution.state !== "NotStarted.Generating";
  return useData<Given>(isReady ? runUrl(view.run, "inputs", { path: view.path }) : undefined).data;
}

function Inputs(stage: Stage): ReactNode {
  const { inputs = {}, item, unknown } = useGiven(stage) ?? {};
  const hasInputs = Object.keys(inputs).length > 0;
  if (!hasInputs && item === undefined && !unknown) return null;
  return (
    <Card title="Inputs">
      {unknown ? (
        <Note>They cannot be shown: {unknown}.</Note>
      ) : (
        <JsonView value={item === undefined ? inputs : { item, inputs: hasInputs ? inputs : undefined }} />
      )}
    </Card>
  );
}

function Attempt({ view, now, attempt, isLatest }: Stage & { attempt: AttemptSummary; isLatest: boolean }): ReactNode {
  const { failure, warnings = [], logLinks = [] } = attempt;
  const phase = failure ? "Failed" : view.execution!.phase;
  const endedAt = Date.parse(attempt.finishedAt ?? "");
  const mark = view.travel?.marks.find(({ failed, path, at }) => failed && path === view.path && at === endedAt);
  const failedAt = mark?.n === view.travel?.moment?.n ? undefined : mark?.n;
  return (
    <details className="attempt" open={isLatest}>
      <summary>
        <PhaseMark phase={phase} />
        <b>Attempt {attempt.attempt}</b>
        <span className="spacer soft">
          {failure &&
            (failure.code === "Error" && attempt.exitCode !== undefined
              ? `exit code ${attempt.exitCode}`
              : failure.code)}
        </span>
        <span className="soft">{elapsed(attempt.startedAt, attempt.finishedAt, now)}</span>
        <Icon name="down" />
      </summary>
      {failure && <p className="message">{capitalized(failure.message)}</p>}
      {warnings.map((warning) => (
        <p key={warning} className="message">
          {warning}
        </p>
      ))}
      <Facts
        facts={{
          Pod: attempt.pod && <code>{attempt.pod}</code>,
          Node: attempt.node,
          "Exit code": attempt.exitCode,
          Blame: failure?.blame,
          Memory: attempt.memory,
          Image: attempt.imageDigest && <code>{attempt.imageDigest}</code>,
        }}
      />
      {(logLinks.length > 0 || failedAt !== undefined) && (
        <div className="row links">
          {failedAt !== undefined && (
            <button onClick={() => adjust({ at: failedAt })}>
              <Icon name="history" /> Go to the failure
            </button>
          )}
          {logLinks
            .filter(({ url }) => /^https?:\/\//i.test(url))
            .map(({ name, url }) => (
              <a key={name} className="button" href={url} target="_blank" rel="noreferrer">
                {name} <Icon name="external" />
              </a>
            ))}
        </div>
      )}
    </details>
  );
}

export function About({ view, now }: Stage): ReactNode {
  const { run, execution, path, grid } = view;
  const { file } = useSession();
  const other = (name: string | undefined, at?: string): ReactNode =>
    name && (file ? name : <a href={runLink({ namespace: run.namespace, name }, { path: at })}>{name}</a>);
  const labels = Object.entries(run.labels).map(([key, value]) => (
    <a key={key} className="tag" href={withParams("#/runs", { label: `${key}=${value}` })}>
      {key}={value}
    </a>
  ));
  const { signal, cache, waiting } = execution ?? {};
  const ofRun = {
    Kind: run.kind,
    Definition: run.definition && `${run.definition.name}, version ${run.definition.version}`,
    Parent: other(run.parent?.name, run.parent?.node),
    "Run for": run.scheduledTime && clock(run.scheduledTime),
    Recovers: other(run.recovers?.name),
    Labels: labels.length > 0 && labels,
  };
  return (
    <Card title="Details">
      <Facts
        facts={{
          Namespace: run.namespace,
          ...(path === "" && ofRun),
          Created: execution && clock(execution.createdAt),
          [execution?.finishedAt ? "Took" : "So far"]: elapsed(execution?.createdAt, execution?.finishedAt, now),
          "Waits until": waiting?.until && clock(waiting.until),
          Queue: waiting?.pool && (
            <a href="#/pools">{`number ${count(waiting.pool.position)} for ${waiting.pool.name}`}</a>
          ),
          Parallelism: execution?.parallelism && count(execution.parallelism),
          "Median run": !!grid?.medianMs && lasting(grid.medianMs),
          Kept: execution?.kept && count(execution.kept),
          "Child run": other(execution?.childRun?.name),
          Cache:
            cache &&
            (cache.status === "hit" ? <>hit, from {other(cache.run, cache.node)}</> : `miss (${cache.reason})`),
          Answer: signal && (signal.approve === undefined ? "a value" : signal.approve ? "approved" : "rejected"),
          By: signal?.by && `${signal.by} (unverified)`,
          Reason: signal?.reason,
        }}
      />
    </Card>
  );
}
