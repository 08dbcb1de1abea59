import { useEffect, useState, type ReactNode } from "react";
import type { Accepted, RecoveryPreview } from "../../../client/types.js";
import type { Command } from "../../../spec/command.js";
import type { Json } from "../../../spec/json.js";
import { isFinished, isStanding, type BriefSummary } from "../../../spec/summary.js";
import { download, post, runUrl } from "../api.js";
import { count } from "../format.js";
import { linkWith, runLink } from "../router.js";
import { useSession } from "../session.js";
import { Dialog, Field, useAction, valueOf } from "../ui/forms.js";
import { Icon } from "../ui/icons.js";
import type { Stage } from "./stage.js";

/** With the uid, it cannot reach a later run of the same name. */
export function command(run: BriefSummary, message: Command): Promise<unknown> {
  return post(runUrl(run, "commands"), { ...message, uid: run.uid });
}

export function Actions({ view: { run }, at }: Stage): ReactNode {
  const { role } = useSession();
  const [dialog, setDialog] = useState<"abort" | "recover" | "share">();
  const close = (): void => setDialog(undefined);
  // The past cannot be acted on.
  const canAct = role === "operator" && at === undefined;
  const isOver = isFinished(run.phase);
  const canRecover = !isStanding(run) && (run.phase !== "Succeeded" || run.failuresWithin !== undefined);
  const noun = isStanding(run) ? run.kind.toLowerCase() : "run";
  return (
    <div className="row actions">
      <button onClick={() => setDialog("share")}>
        <Icon name="link" /> Share
      </button>
      <Direct act={() => download(runUrl(run, "export"), `${run.name}.jsonl`)}>
        <Icon name="download" /> Export log
      </Direct>
      {canAct && !isOver && (
        <>
          <Direct act={() => command(run, { type: run.paused ? "resume" : "pause" })}>
            {run.paused ? "Resume" : "Pause"} {noun}
          </Direct>
          <button className="danger" onClick={() => setDialog("abort")}>
            {isStanding(run) ? "Delete" : "Abort"} {noun}
          </button>
        </>
      )}
      {canAct && isOver && canRecover && (
        <button className="primary" onClick={() => setDialog("recover")}>
          Recover run
        </button>
      )}
      {dialog === "abort" && (isStanding(run) ? <Delete run={run} close={close} /> : <Abort run={run} close={close} />)}
      {dialog === "recover" && <Recover run={run} close={close} />}
      {dialog === "share" && <Share close={close} />}
    </div>
  );
}

/** An action that needs no dialog. */
function Direct({ act, children }: { act: () => Promise<unknown>; children: ReactNode }): ReactNode {
  const { submit, isBusy, error } = useAction(act);
  return (
    <form className="direct" onSubmit={submit}>
      <button disabled={isBusy}>{children}</button>
      {error && <small role="alert">{error.message}</small>}
    </form>
  );
}

interface Props {
  run: BriefSummary;
  close: () => void;
}

function Abort({ run, close }: Props): ReactNode {
  return (
    <Dialog
      title={`Abort ${run.name}?`}
      confirm="Abort"
      isDanger
      close={close}
      act={(field) =>
        command(run, { type: "abort", reason: field("reason") || undefined, force: field("force") ? true : undefined })
      }
    >
      <p className="soft">What is running is stopped, and nothing more starts.</p>
      <Field label="Reason" hint="It is kept in the run's summary.">
        <input name="reason" />
      </Field>
      {run.kind === "Workflow" && (
        <label className="row">
          <input type="checkbox" name="force" />
          <span>
            Stop the <code>finally</code> nodes too
          </span>
        </label>
      )}
    </Dialog>
  );
}

function Delete({ run, close }: Props): ReactNode {
  return (
    <Dialog
      title={`Delete ${run.name}?`}
      confirm="Delete"
      isDanger
      close={close}
      act={() => command(run, { type: "delete" })}
    >
      <p className="soft">
        {run.kind === "Pipeline" ? "Its workers are stopped." : "It starts no more runs. Those in progress go on."}
      </p>
    </Dialog>
  );
}

function Recover({ run, close }: Props): ReactNode {
  const [preview, setPreview] = useState<RecoveryPreview>();
  // Whatever stops the preview stops the recovery too, which then says why.
  useEffect(
    () => void post<RecoveryPreview>(runUrl(run, "recover/preview"), { uid: run.uid }).then(setPreview, () => {}),
    [],
  );
  const recover = async (changes: string): Promise<void> => {
    const set = Object.fromEntries(
      changes
        .split("\n")
        .filter((line) => line.trim())
        .map(assignmentOf),
    );
    location.hash = runLink(await post<Accepted>(runUrl(run, "recover"), { uid: run.uid, set }));
  };
  return (
    <Dialog title={`Recover ${run.name}`} confirm="Recover" close={close} act={(field) => recover(field("set"))}>
      <p className="soft">
        A new run keeps every success and runs only the rest.
        {preview && ` With no change, it keeps ${count(preview.keep)} and runs ${count(preview.run)}.`}
      </p>
      <Field label="Changes" hint="One path=value on each line. A path starts at spec. A value is JSON, or else text.">
        <textarea name="set" rows={3} spellCheck={false} placeholder="resources.limits.memory=16Gi" />
      </Field>
    </Dialog>
  );
}

function assignmentOf(line: string): [string, Json] {
  const cut = line.indexOf("=");
  if (cut < 1) throw new Error(`Write "${line}" as path=value.`);
  return [line.slice(0, cut).trim(), valueOf(line.slice(cut + 1).trim(), undefined, line)];
}

function Share({ close }: Pick<Props, "close">): ReactNode {
  const { viewerToken } = useSession();
  const [withToken, setWithToken] = useState(false);
  const link = `${location.origin}${location.pathname}${withToken ? `?token=${viewerToken}` : ""}${linkWith({})}`;
  const copy = async (): Promise<void> => {
    if (!navigator.clipboard) throw new Error("This browser lets only HTTPS pages copy. Select the link and copy it.");
    await navigator.clipboard.writeText(link);
  };
  return (
    <Dialog title="Share this view" confirm="Copy link" close={close} act={copy}>
      <Field label="Link" hint="It opens this execution at this moment.">
        <input readOnly value={link} onFocus={(event) => event.target.select()} />
      </Field>
      {viewerToken && (
        <label className="row">
          <input type="checkbox" checked={withToken} onChange={(event) => setWithToken(event.target.checked)} />
          Add the read-only token, which can read every run
        </label>
      )}
    </Dialog>
  );
}
