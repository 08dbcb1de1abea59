import { useState, type ReactNode } from "react";
import { openGates } from "../../../client/nodes.js";
import type { View } from "../../../spec/scene.js";
import type { Waiting } from "../../../spec/summary.js";
import { capitalized, clock } from "../format.js";
import { useSession } from "../session.js";
import { Dialog, Field, ValueInput, valueOf, type Fields } from "../ui/forms.js";
import { Icon } from "../ui/icons.js";
import { command } from "./actions.js";
import type { Stage } from "./stage.js";

const MOST_SHOWN = 5;
const NAME_KEY = "sortie.by";

interface Gate {
  path: string;
  waiting: Waiting;
}

/** The gates in view that wait for a person. */
export function Gates({ view, at, linkTo }: Stage): ReactNode {
  const { role } = useSession();
  const [answering, setAnswering] = useState<Gate & { approve: boolean }>();
  if (at !== undefined || role !== "operator") return null;

  const answer = ({ path, waiting, approve }: NonNullable<typeof answering>, field: Fields): Promise<unknown> => {
    localStorage.setItem(NAME_KEY, field("by"));
    const verdict =
      approve && waiting.valueType ? { value: valueOf(field("value"), waiting.valueType, path) } : { approve };
    return command(view.run, {
      type: "signal",
      node: path,
      ...verdict,
      by: field("by") || undefined,
      reason: field("reason") || undefined,
    });
  };
  const verb = !answering?.approve ? "Reject" : answering.waiting.valueType ? "Answer" : "Approve";
  return (
    <>
      {gatesOf(view)
        .slice(0, MOST_SHOWN)
        .map((gate) => (
          <section key={gate.path} className="gate tone-Waiting" aria-label={`Gate ${gate.path}`}>
            <Icon name="Waiting" />
            <a className="strong" href={linkTo(gate.path)}>
              {gate.path}
            </a>
            <span className="spacer">
              {capitalized(gate.waiting.message)}
              {gate.waiting.until && <span className="soft"> Open until {clock(gate.waiting.until)}.</span>}
            </span>
            <button onClick={() => setAnswering({ ...gate, approve: false })}>Reject</button>
            <button className="primary" onClick={() => setAnswering({ ...gate, approve: true })}>
              {gate.waiting.valueType ? "Answer" : "Approve"}
            </button>
          </section>
        ))}
      {answering && (
        <Dialog
          title={`${verb} ${answering.path}`}
          confirm={verb}
          isDanger={!answering.approve}
          close={() => setAnswering(undefined)}
          act={(field) => answer(answering, field)}
        >
          <p>{capitalized(answering.waiting.message)}</p>
          {verb === "Answer" && (
            <Field label={`Value (${answering.waiting.valueType})`}>
              <ValueInput
                name="value"
                type={answering.waiting.valueType}
                required={answering.waiting.valueType !== "string"}
              />
            </Field>
          )}
          <Field label="Reason">
            <input name="reason" />
          </Field>
          <Field label="Your name" hint="The log records it as your own word, unverified.">
            <input name="by" defaultValue={localStorage.getItem(NAME_KEY) ?? ""} />
          </Field>
        </Dialog>
      )}
    </>
  );
}

function gatesOf({ execution, path }: View): Gate[] {
  const gates = execution ? [...openGates({ ...execution, node: path || undefined })] : [];
  return gates.map(([at, waiting]) => ({ path: at, waiting }));
}
