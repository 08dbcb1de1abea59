import { graphIn } from "../../machines/workflow/changes.js";
import { quote, suggest } from "../../spec/problem.js";
import { QueryError, type ExecutionQuery } from "../../spec/queries.js";
import { pathWithin, type Execution } from "../run/execution.js";
import type { Run } from "../run/run.js";

/** An execution, or the place of one that does not exist: not reached, skipped, or kept by a recovery. */
export type Located = { execution: Execution } | { execution?: undefined; parent: Execution; key: string };

export function locate(run: Run, { node, index }: ExecutionQuery): Located {
  const keys = [
    ...(node === undefined ? [] : String(node).split("/")),
    ...(index === undefined ? [] : [String(index)]),
  ];
  let execution = run.root;
  for (const [position, key] of keys.entries()) {
    const child = run.childOf(execution, key);
    if (child) {
      execution = child;
      continue;
    }
    checkKey(execution, key, execution.path ? `the node ${execution.path}` : run.id.name);
    if (position === keys.length - 1) return { parent: execution, key };
    throw new QueryError(
      "NotFound",
      `${pathWithin(execution, key)} has not run in ${run.id.name}, so there is nothing within it`,
    );
  }
  return { execution };
}

function checkKey(parent: Execution, key: string, subject: string): void {
  if (parent.is("array")) {
    const { size } = parent.context.plan;
    if (/^(0|[1-9]\d*)$/.test(key) && Number(key) < size) return;
    throw new QueryError("NotFound", `${subject} has no shard ${key}; it has ${size}, counted from 0`);
  }
  if (parent.is("childRun"))
    throw new QueryError(
      "Invalid",
      `${subject} is a run of its own; ask about ${parent.context.child?.name ?? "that run"}`,
    );
  if (!parent.is("workflow"))
    throw new QueryError("Invalid", `${subject} is a single ${parent.kind}, so it has no index and no nodes`);
  const names = [...graphIn(parent.context).keys()];
  if (!names.includes(key))
    throw new QueryError(
      "NotFound",
      `${subject} has no node ${quote(key)}${names.length > 0 ? `; ${suggest(key, names)}` : ""}`,
    );
}
