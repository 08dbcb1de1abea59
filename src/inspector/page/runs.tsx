import { useState, type ReactNode } from "react";
import { isStanding, PHASES, type BriefSummary } from "../../spec/summary.js";
import { get, useData } from "./api.js";
import { ago, capitalized, clock, count, elapsed } from "./format.js";
import { adjust, linkWith, runLink, usePlace, withParams } from "./router.js";
import { useSession, useTitle } from "./session.js";
import { Empty, Problem, Prose } from "./ui/blocks.js";
import { Icon } from "./ui/icons.js";
import { PhaseBadge, ProgressBar } from "./ui/phase.js";

interface Page {
  runs: BriefSummary[];
  next?: string;
  isSearching?: boolean;
}

const KINDS = Object.keys({ Task: 0, Workflow: 0, Pipeline: 0, Schedule: 0 } satisfies Record<BriefSummary["kind"], 0>);
const NO_FILTERS = { namespace: undefined, phase: undefined, kind: undefined, label: undefined, text: undefined };
const REFRESH_MS = 1000;
const PAGE_SIZE = 50;
/** The engine reads only so many runs for one answer, so a page of rare matches may take many. */
const MOST_ANSWERS = 150;

async function fillPage(url: string, showPart: (part: Page) => boolean): Promise<Page> {
  const params = Object.fromEntries(new URLSearchParams(url.split("?")[1]));
  let page = await get<Page>(url);
  for (let answers = 1; isShort(page) && answers < MOST_ANSWERS; answers++) {
    if (!showPart({ ...page, isSearching: true })) return { ...page, isSearching: true };
    const limit = PAGE_SIZE - page.runs.length;
    const { runs, next } = await get<Page>(withParams("api/runs", { ...params, cursor: page.next, limit }));
    page = { runs: [...page.runs, ...runs], next };
  }
  return page;
}

const isShort = ({ runs, next }: Page): boolean => runs.length < PAGE_SIZE && next !== undefined;

export function Runs(): ReactNode {
  const { namespace, phase, kind, label, text, cursor } = usePlace().params;
  const filters = { namespace, phase, kind, label, text };
  const { data, error } = useData(
    withParams("api/runs", { ...filters, cursor }),
    (page) => (isShort(page) ? undefined : REFRESH_MS),
    fillPage,
  );
  useTitle("Runs");
  return (
    <main className="stack">
      <h1>Runs</h1>
      <Filters namespaces={[...new Set(data?.runs.map((run) => run.namespace))]} />
      {!error?.isPassing && <Problem error={error} />}
      {data && (
        <div className="card">
          {data.runs.length > 0 && <Table runs={data.runs} />}
          {isShort(data) ? (
            <p className={data.runs.length > 0 ? "note ruled" : "note"} role="status">
              {data.isSearching ? "Searching older runs…" : "The search stopped here. Choose Older to go on."}
            </p>
          ) : (
            data.runs.length === 0 && <NoRuns isFiltered={Object.values(filters).some(Boolean) || !!cursor} />
          )}
        </div>
      )}
      {(cursor ?? data?.next) && (
        <nav className="row end" aria-label="Pages">
          {cursor && (
            <a className="button" href={linkWith({ cursor: undefined })}>
              <Icon name="first" /> Newest
            </a>
          )}
          {data?.next && !data.isSearching && (
            <a className="button" href={linkWith({ cursor: data.next })}>
              Older <Icon name="forward" />
            </a>
          )}
        </nav>
      )}
    </main>
  );
}

function Filters({ namespaces }: { namespaces: string[] }): ReactNode {
  const { params } = usePlace();
  const phases = params.phase?.split(",") ?? [];
  const filter = (name: string, value: string): void => adjust({ [name]: value, cursor: undefined });
  const toggled = (phase: string): string[] =>
    phases.includes(phase) ? phases.filter((each) => each !== phase) : [...phases, phase];
  const typed = (name: string, isComplete: RegExp, label: string, placeholder: string): ReactNode => (
    <FilterInput
      {...{ label, placeholder, isComplete, name }}
      value={params[name] ?? ""}
      commit={(value) => filter(name, value)}
    />
  );
  return (
    <search className="filters">
      {typed("text", /^.{0,200}$/, "Text", "Search by name, label or failure code")}
      {typed("namespace", /^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$/, "Namespace", "All namespaces")}
      <datalist id="namespace">
        {namespaces.map((each) => (
          <option key={each} value={each} />
        ))}
      </datalist>
      {typed("label", /^([^=,]+=[^=,]*(,[^=,]+=[^=,]*)*)?$/, "Label", "label=value")}
      <select aria-label="Kind" value={params.kind ?? ""} onChange={(event) => filter("kind", event.target.value)}>
        <option value="">All kinds</option>
        {KINDS.map((kind) => (
          <option key={kind}>{kind}</option>
        ))}
      </select>
      <div className="segments" role="group" aria-label="Phase">
        {PHASES.map((phase) => (
          <button
            key={phase}
            className={`tone-${phase}`}
            aria-pressed={phases.includes(phase)}
            onClick={() => filter("phase", toggled(phase).join(","))}
          >
            <Icon name={phase} />
            {phase}
          </button>
        ))}
      </div>
    </search>
  );
}

interface FilterInputProps {
  name: string;
  label: string;
  placeholder: string;
  value: string;
  isComplete: RegExp;
  commit: (value: string) => void;
}

/** What is half typed stays out of the address. */
function FilterInput({ name, label, placeholder, value, isComplete, commit }: FilterInputProps): ReactNode {
  const [draft, setDraft] = useState<string>();
  const change = (text: string): void => {
    setDraft(isComplete.test(text) ? undefined : text);
    if (isComplete.test(text)) commit(text);
  };
  const list = name === "namespace" ? name : undefined;
  return (
    <input
      type="search"
      {...{ name, list, placeholder }}
      aria-label={label}
      aria-invalid={draft !== undefined}
      spellCheck={false}
      value={draft ?? value}
      onChange={(event) => change(event.target.value)}
    />
  );
}

function Table({ runs }: { runs: BriefSummary[] }): ReactNode {
  const now = Date.now();
  return (
    <table className="runs">
      <thead>
        <tr>
          {["Phase", "Name", "Namespace", "Kind", "Progress", "Note", "Created", "Took"].map((heading) => (
            <th key={heading}>{heading}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <tr key={run.uid}>
            <td>
              <PhaseBadge phase={run.phase} />
            </td>
            <td title={run.name}>
              <a className="strong" href={runLink(run)}>
                {run.name}
              </a>
              {Object.entries(run.labels).map(([key, value]) => (
                <a
                  key={key}
                  className="tag"
                  tabIndex={-1}
                  href={linkWith({ label: `${key}=${value}`, cursor: undefined })}
                >
                  {key}={value}
                </a>
              ))}
            </td>
            <td className="soft">{run.namespace}</td>
            <td className="soft">{run.kind === "Task" && run.parallelism !== undefined ? "Task array" : run.kind}</td>
            <td>
              {run.counts.total > 1 && !isStanding(run) && (
                <span className="progress">
                  <ProgressBar counts={run.counts} />
                  {count(run.counts.total - run.counts.pending - run.counts.running)} / {count(run.counts.total)}
                </span>
              )}
            </td>
            <td className="soft" title={noteOf(run)}>
              {noteOf(run)}
            </td>
            <td className="soft" title={clock(run.createdAt)}>
              {ago(run.createdAt, now)}
            </td>
            <td className="soft">{elapsed(run.createdAt, run.finishedAt, now)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function noteOf({ failure, waiting, abortReason, counts, parent, schedule, pipeline, state }: BriefSummary): string {
  if (failure) return failure.code === "Error" ? capitalized(failure.message) : `${failure.code}: ${failure.message}`;
  if (waiting) return `${waiting.reason}: ${waiting.message}`;
  if (schedule) return `${state}: ${schedule.cron}, ${schedule.timeZone}`;
  if (pipeline) return `${state}: ${count(pipeline.ready)} of ${count(pipeline.replicas)} ready`;
  if (counts.failed > 0) return `${count(counts.failed)} failed`;
  return capitalized(abortReason ?? (parent ? `started by ${parent.name}` : ""));
}

function NoRuns({ isFiltered }: { isFiltered: boolean }): ReactNode {
  const { role } = useSession();
  return isFiltered ? (
    <Empty title="No run matches">
      <a className="button" href={linkWith({ ...NO_FILTERS, cursor: undefined })}>
        Clear the filters
      </a>
    </Empty>
  ) : (
    <Empty title="No runs yet">
      <p>
        <Prose text="Start one with `sortie run FILE`. It shows here at once." />
      </p>
      {role === "operator" && (
        <a className="button primary" href="#/submit">
          Submit an example
        </a>
      )}
    </Empty>
  );
}
