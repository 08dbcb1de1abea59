import { useState, type ReactNode } from "react";
import type { RunQuery } from "../../../spec/queries.js";
import type { View } from "../../../spec/scene.js";
import { runUrl, useData } from "../api.js";
import { Statechart } from "../chart/statechart.js";
import { count, plural } from "../format.js";
import { Graph } from "../graph/graph.js";
import { adjust, usePlace } from "../router.js";
import { useSession, useTitle } from "../session.js";
import { Card, chosenOf, Empty, Note, Problem, Tabs } from "../ui/blocks.js";
import { describeCounts, toneOf } from "../ui/phase.js";
import { About, Details, isCrowded } from "./details.js";
import { Events, MomentCard } from "./events.js";
import { Gates } from "./gates.js";
import { Heading } from "./heading.js";
import { HeatMap } from "./heat-map.js";
import { Logs, Resource, Written } from "./panels.js";
import { Scrubber } from "./scrubber.js";
import { Causes } from "./shards.js";
import { stageOf, type Stage } from "./stage.js";
import { ScheduledRuns } from "./standing.js";
import { Timeline } from "./timeline.js";

const REFRESH_MS = { reading: 400, live: 500, past: 2000 };

export function RunPage({ run }: { run: RunQuery }): ReactNode {
  const { file } = useSession();
  const { params } = usePlace();
  const at = /^\d{1,15}$/.test(params.at ?? "") ? Number(params.at) : undefined;
  const [wantsHistory, setWantsHistory] = useState(false);
  const url = runUrl(run, "view", { path: params.path, at, history: wantsHistory ? "true" : undefined });
  const { data: view, error } = useData<View>(url, ({ reading, run: { settled } }) => {
    if (reading !== undefined) return REFRESH_MS.reading;
    if (file || settled) return undefined;
    return at === undefined ? REFRESH_MS.live : REFRESH_MS.past;
  });
  useTitle(params.path ? `${run.name} / ${params.path}` : run.name);

  if (!view) {
    return (
      <main>
        {error && !error.isPassing && (
          <Empty title={error.code === "NotFound" ? `There is no run ${run.name}` : `${run.name} cannot be shown`}>
            <p>
              {error.code === "NotFound"
                ? `It is not in the namespace ${run.namespace}, or it has been deleted.`
                : error.message}
            </p>
            <a className="button" href="#/">
              See the runs
            </a>
          </Empty>
        )}
      </main>
    );
  }
  const stage = stageOf(view, at, file !== undefined);
  return (
    <>
      <main className={`stack run ${view.travel?.moment ? "past" : ""}`}>
        <Heading {...stage} />
        {view.faults?.map((message) => (
          <Problem key={message} error={{ message }} />
        ))}
        <Gates {...stage} />
        <div className="columns">
          <div className="stack" key={view.path}>
            <Picture {...stage} />
            <Causes {...stage} />
            <ScheduledRuns {...stage} />
            {view.execution && <Panels {...stage} />}
            {isCrowded(stage) && <About {...stage} />}
          </div>
          <aside className="stack">
            <MomentCard {...stage} />
            <Details key={view.path} {...stage} />
          </aside>
        </div>
      </main>
      <Scrubber {...stage} readHistory={() => setWantsHistory(true)} />
    </>
  );
}

function Picture(stage: Stage): ReactNode {
  const { view, now, linkTo } = stage;
  const { execution, machine, grid, path, travel, reading } = view;
  const { params } = usePlace();
  const isParent = machine === "array" || machine === "workflow";
  const names = [
    ...(isParent && execution ? [execution.nodes || (machine === "workflow" && !grid) ? "graph" : "heat map"] : []),
    "statechart",
  ];
  const chosen = chosenOf(names, params.show);
  const awaited = (
    <Empty title="Reading the log">{reading !== undefined && <p>{plural(reading, "event")} so far</p>}</Empty>
  );

  if (!machine) {
    const unknown = (
      <Empty title={`${path} has not been reached`}>
        <p>Nothing of that name had begun by this moment. Move on in time, or go back to the run.</p>
        <a className="button" href={linkTo("")}>
          Go to {view.run.name}
        </a>
      </Empty>
    );
    return <div className="card">{reading === undefined ? unknown : awaited}</div>;
  }
  const caption =
    chosen === "statechart"
      ? execution && <code>{execution.state}</code>
      : chosen === "graph"
        ? describeCounts(execution!.counts)
        : plural(execution!.counts.total, grid?.names ? "node" : "shard");
  return (
    <Card
      title={
        names.length > 1 ? (
          <Tabs
            names={names}
            chosen={chosen}
            choose={(name) => adjust({ show: name === names[0] ? undefined : name })}
          />
        ) : (
          "Statechart"
        )
      }
      tools={<span className="soft">{caption}</span>}
    >
      {chosen === "statechart" && (
        <Statechart machine={machine} state={execution?.state} tone={execution && toneOf(execution)} travel={travel} />
      )}
      {chosen === "heat map" && (grid ? <HeatMap {...stage} grid={grid} /> : awaited)}
      {chosen === "graph" &&
        (execution!.nodes ? (
          <Graph nodes={execution!.nodes} {...{ path, now, linkTo }} touched={travel?.moment?.path} />
        ) : (
          awaited
        ))}
      {chosen === "graph" && execution!.nodes?.length === 0 && <Note>It has no nodes yet.</Note>}
      {chosen === "graph" && !!execution!.omittedNodes && (
        <Note>{count(execution!.omittedNodes)} more nodes are not drawn.</Note>
      )}
    </Card>
  );
}

function Panels(stage: Stage): ReactNode {
  const { view } = stage;
  const { file } = useSession();
  const { params } = usePlace();
  const isTask = view.machine === "task";
  const resource = view.containers || !view.plugin ? "pod" : "resource";
  const names = [
    ...(isTask && !file ? ["logs"] : []),
    ...(view.timeline.length > 0 ? ["timeline"] : []),
    "events",
    ...(isTask && !file ? [resource] : []),
    ...(isTask || view.machine === "gate" ? ["spec"] : []),
  ];
  const chosen = chosenOf(names, params.tab);
  return (
    <Card className="panels" title={<Tabs names={names} chosen={chosen} choose={(tab) => adjust({ tab })} />}>
      {chosen === "logs" && <Logs {...stage} />}
      {chosen === "timeline" && <Timeline {...stage} />}
      {chosen === "events" && <Events {...stage} />}
      {chosen === resource && <Resource {...stage} />}
      {chosen === "spec" && <Written {...stage} />}
    </Card>
  );
}
