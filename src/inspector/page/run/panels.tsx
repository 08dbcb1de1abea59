import { useEffect, useLayoutEffect, useRef, useState, type ReactNode } from "react";
import type { Submitted } from "../../../spec/scene.js";
import { download, request, runUrl, useData, useIsVisible, useTrouble } from "../api.js";
import { capitalized } from "../format.js";
import { adjust, usePlace } from "../router.js";
import { chosenOf, Note } from "../ui/blocks.js";
import { Icon } from "../ui/icons.js";
import { JsonView } from "../ui/json.js";
import { useGiven } from "./details.js";
import type { Stage } from "./stage.js";

const KEPT_CHARACTERS = 200_000;
const DRAW_EVERY_MS = 100;
// oxlint-disable-next-line no-control-regex
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]/g;

/** The attempt in the address, or else the latest that has a pod. */
function useAttempt({ view }: Stage): { attempt?: number; picker: ReactNode } {
  const numbers =
    view
      .execution!.attempts?.filter((each) => each.pod)
      .map((each) => String(each.attempt))
      .reverse() ?? [];
  const chosen = chosenOf(numbers, usePlace().params.attempt);
  const picker = numbers.length > 1 && (
    <select aria-label="Attempt" value={chosen} onChange={(event) => adjust({ attempt: event.target.value })}>
      {numbers.map((number) => (
        <option key={number} value={number}>
          Attempt {number}
        </option>
      ))}
    </select>
  );
  return { attempt: numbers.length > 0 ? Number(chosen) : undefined, picker };
}

export function Logs(stage: Stage): ReactNode {
  const { run, path, containers = [], travel } = stage.view;
  const { attempt, picker } = useAttempt(stage);
  const container = chosenOf(containers, usePlace().params.container);
  if (attempt === undefined)
    return <Note>It has had no pod{stage.view.execution!.finishedAt ? "" : " yet"}, so it has no logs.</Note>;
  const url = (follow?: string): string => runUrl(run, "logs", { path, attempt, container, follow });
  return (
    <>
      <div className="row toolbar">
        {picker}
        {containers.length > 1 && (
          <select
            aria-label="Container"
            value={container}
            onChange={(event) => adjust({ container: event.target.value })}
          >
            {containers.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
        <span className="spacer soft">
          {travel?.moment ? "All that the attempt printed, also after this moment" : `The output of ${container}`}
        </span>
        <button className="quiet" onClick={() => void download(url(), `${run.name}.log`)}>
          <Icon name="download" /> Download
        </button>
      </div>
      <Output key={url()} url={url("true")} />
    </>
  );
}

function Output({ url }: { url: string }): ReactNode {
  const [output, setOutput] = useState<{ text: string; isCut?: boolean; end?: string }>({ text: "" });
  // A hidden page gives its connection back, and one that was disconnected starts again.
  const isActive = [useIsVisible(), !useTrouble()].every(Boolean);
  useEffect(() => {
    if (!isActive) return;
    const leaving = new AbortController();
    let [text, isCut, timer] = ["", false, 0];
    const show = (end?: string): void => {
      clearTimeout(timer);
      timer = 0;
      if (!leaving.signal.aborted) setOutput({ text: text.replaceAll(TERMINAL_CODES, ""), isCut, end });
    };
    const write = (chunk: string): void => {
      isCut ||= text.length + chunk.length > KEPT_CHARACTERS;
      text = (text + chunk).slice(-KEPT_CHARACTERS);
      timer ||= window.setTimeout(show, DRAW_EVERY_MS);
    };
    request(url, { signal: leaving.signal })
      .then((response) => response.body!.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write })))
      .then(
        () => show(text ? undefined : "It printed nothing."),
        (error: Error) => show(capitalized(error.message)),
      );
    return () => leaving.abort();
  }, [url, isActive]);

  const pre = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) pre.current!.scrollTo(0, pre.current!.scrollHeight);
  }, [output]);
  return (
    <pre
      ref={pre}
      className="logs"
      tabIndex={0}
      aria-label="Logs"
      onScroll={({ currentTarget: box }) => (isAtEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 8)}
    >
      {output.isCut && <i>{"Only the end is shown. Download has it all.\n"}</i>}
      {output.text}
      <i>{output.end ?? (output.text ? "" : "Waiting for output…")}</i>
    </pre>
  );
}

const SOURCES = {
  live: "Read from the cluster just now, with the cluster's defaults.",
  rebuilt:
    "The pod is gone, so this is rebuilt from the document. It lacks the data store's mounts and the cluster's defaults.",
};

export function Resource(stage: Stage): ReactNode {
  const { run, path, execution } = stage.view;
  const { attempt = execution!.attempts?.at(-1)?.attempt, picker } = useAttempt(stage);
  const { data, error } = useData<Submitted>(
    attempt === undefined ? undefined : runUrl(run, "resource", { path, attempt }),
  );
  if (attempt === undefined) return <Note>Nothing has been submitted for it.</Note>;
  if (!data) return <Note>{error ? `It cannot be shown: ${error.message}.` : "Loading…"}</Note>;
  return (
    <>
      <div className="row toolbar">
        {picker}
        <span className="soft">{SOURCES[data.source]}</span>
      </div>
      <JsonView value={data.resource} />
    </>
  );
}

export function Written(stage: Stage): ReactNode {
  const given = useGiven(stage);
  return given ? <JsonView value={given.written} /> : <Note>Loading…</Note>;
}
