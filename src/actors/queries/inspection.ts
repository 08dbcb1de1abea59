import type { JsonObject } from "../../spec/json.js";
import { QueryError, type Queries } from "../../spec/queries.js";
import { build } from "../effects/build.js";
import { refOf } from "../effects/identity.js";
import type { Job } from "../host/job.js";
import { RunHost } from "../host/run-host.js";
import type { Execution } from "../run/execution.js";
import { executionAt, givenTo } from "../scene/given.js";
import { sceneOf } from "../scene/index.js";
import type { RunReader } from "./runs.js";
import { withStanding } from "./summaries.js";

export function inspectionQueries(reader: RunReader): Pick<Queries, "scene" | "given" | "submitted"> {
  const { services, supervisor } = reader;
  return {
    scene: (query) =>
      supervisor.withRun(query, async (live) => {
        if (!(live instanceof RunHost)) return null;
        return live.read((run) => {
          const scene = sceneOf(run, query.path, services.clock.now());
          const execution = scene.execution && withStanding(services, run, run.find(query.path)!, scene.execution);
          return { ...scene, execution };
        });
      }),

    given: (query) => reader.read(query, (run) => givenTo(services.values, run, executionAt(run, query.path))),

    submitted: (query) =>
      reader.read(query, async (run) => {
        const task = executionAt(run, query.path);
        const attempt = task.is("task") ? task.context.attempts[query.attempt] : undefined;
        if (!task.is("task") || !attempt) throw new QueryError("NotFound", `it has no attempt ${query.attempt}`);
        const { resource, removed, number } = attempt;
        const live = resource && !removed ? await services.cluster.read(refOf(run.id.namespace, resource)) : undefined;
        if (live && live.metadata?.uid === resource!.uid) {
          const { status: _status, ...submitted } = live as unknown as JsonObject;
          const metadata = { ...live.metadata, managedFields: undefined } as unknown as JsonObject;
          return { source: "live", resource: { ...submitted, metadata } };
        }
        // An attempt is built from the failures before it, and not from its own or later ones.
        const context = { ...task.context, attempts: task.context.attempts.slice(0, number) };
        const execution = Object.create(task, { context: { value: context } }) as Execution<"task">;
        const rebuilt = await build({ services, run, execution } as Job<"task">, number);
        return { source: "rebuilt", resource: rebuilt.resource as unknown as JsonObject };
      }),
  };
}
