import { PermanentError } from "../../spec/failure.js";
import { renderText, type Scope } from "../../spec/render.js";
import type { AttemptSummary, ExecutionSummary } from "../../spec/summary.js";
import type { Execution } from "./execution.js";
import type { Run } from "./run.js";

/** A link to an attempt that has not finished covers this long, since a summary has no clock. */
const OPEN_WINDOW_MS = 7 * 86_400_000;

export function withLogLinks(run: Run, execution: Execution, summary: ExecutionSummary): ExecutionSummary {
  const templates = run.accepted.settings.logLinks;
  if (!templates?.length) return summary;
  const attempts = summary.attempts!.map((attempt) => {
    if (!attempt.pod) return attempt;
    const scope = scopeOf(run, execution, attempt);
    return { ...attempt, logLinks: templates.flatMap(({ name, url }) => linkOf(name, url, scope)) };
  });
  return { ...summary, attempts };
}

function scopeOf(run: Run, execution: Execution, attempt: AttemptSummary): Scope {
  const startedAtMs = Date.parse(attempt.createdAt!);
  const finishedAtMs = attempt.finishedAt ? Date.parse(attempt.finishedAt) : startedAtMs + OPEN_WINDOW_MS;
  return {
    namespace: run.id.namespace,
    run: run.id.name,
    uid: run.id.uid,
    pod: attempt.pod!,
    node: attempt.node ?? "",
    attempt: attempt.attempt,
    index: execution.index ?? 0,
    startedAt: attempt.createdAt!,
    finishedAt: new Date(finishedAtMs).toISOString(),
    startedAtMs,
    finishedAtMs,
  };
}

/** A link that cannot be made is left out: it must not cost a run its summary. */
function linkOf(name: string, template: string, scope: Scope): { name: string; url: string }[] {
  try {
    return [{ name, url: renderText(template, scope) }];
  } catch (error) {
    if (error instanceof PermanentError) return [];
    throw error;
  }
}
