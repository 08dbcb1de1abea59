import { useState, type ReactNode } from "react";
import type { Accepted } from "../../client/types.js";
import { isJsonObject, type Json } from "../../spec/json.js";
import type { DefinitionSummary } from "../../spec/summary.js";
import type { InputDeclaration, ValueType } from "../../spec/workflow/inputs.js";
import { post, useData } from "./api.js";
import { adjust, runLink, usePlace, withParams } from "./router.js";
import { useSession, useTitle } from "./session.js";
import { Card, Empty, Note, Problem, Prose } from "./ui/blocks.js";
import { Field, useAction, ValueInput, valueOf } from "./ui/forms.js";

const EXAMPLE = `apiVersion: sortie.dev/v1
kind: Workflow
metadata:
  generateName: hello-
spec:
  nodes:
    count:
      task:
        image: busybox:1.37
        command: [sh, -c, 'sleep 2; echo "{\\"rows\\": 3}" > "$SORTIE_OUTPUT"']
    review:
      after: [count]
      gate: { approve: Publish the report? }
    publish:
      after: [review]
      task:
        image: busybox:1.37
        command: [echo, "\${{ nodes.count.outputs.rows }} rows"]
`;

const NAME = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

export function Submit(): ReactNode {
  const { role } = useSession();
  const { namespace = "", definition } = usePlace().params;
  const home = namespace || "default";
  const { data: definitions } = useData<DefinitionSummary[]>(NAME.test(home) ? `api/definitions/${home}` : undefined);
  const chosen = definitions?.find((each) => each.name === definition);
  useTitle("Submit");
  if (role !== "operator") {
    return (
      <main>
        <Empty title="This token can only read">
          <p>
            <Prose text="To submit, open the page with `sortie inspect`." />
          </p>
        </Empty>
      </main>
    );
  }
  return (
    <main className="stack">
      <h1>Submit</h1>
      <div className="submit">
        <div className="stack">
          <Field label="Namespace">
            <input
              placeholder="default"
              spellCheck={false}
              aria-invalid={!NAME.test(home)}
              value={namespace}
              onChange={(event) => adjust({ namespace: event.target.value })}
            />
          </Field>
          <div className="card choices">
            <button aria-pressed={!chosen} onClick={() => adjust({ definition: undefined })}>
              <b>A document</b>
              <small>Any kind, as YAML or JSON</small>
            </button>
            {definitions?.map(({ name, kind, version }) => (
              <button key={name} aria-pressed={name === chosen?.name} onClick={() => adjust({ definition: name })}>
                <b>{name}</b>
                <small>
                  {kind} definition, version {version}
                </small>
              </button>
            ))}
            {definitions?.length === 0 && (
              <Note>
                <Prose text="Submit a `kind: Definition`, and it gets a form here." />
              </Note>
            )}
          </div>
        </div>
        {chosen ? (
          <DefinitionForm key={`${home}/${chosen.name}`} namespace={home} definition={chosen} />
        ) : (
          <DocumentForm namespace={namespace} />
        )}
      </div>
    </main>
  );
}

function DocumentForm({ namespace }: { namespace: string }): ReactNode {
  const [text, setText] = useState(EXAMPLE);
  const { submit, isBusy, error } = useAction(async () => {
    const accepted = await post<Accepted>(withParams("api/runs", { namespace }), text);
    if (accepted.version === undefined) location.hash = runLink(accepted);
    else adjust({ namespace: accepted.namespace, definition: accepted.name });
  });
  return (
    <Card title="A document">
      <form className="stack padded" onSubmit={submit}>
        <textarea
          aria-label="Document"
          rows={22}
          wrap="off"
          spellCheck={false}
          required
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <Problem error={error} />
        <div className="row end">
          <button className="primary" disabled={isBusy}>
            Submit
          </button>
        </div>
      </form>
    </Card>
  );
}

function DefinitionForm({ namespace, definition }: { namespace: string; definition: DefinitionSummary }): ReactNode {
  const { name, version, description } = definition;
  const inputs = Object.entries(definition.inputs);
  // Only what was changed is sent, since a default may be an expression.
  const [changed] = useState(() => new Set<string>());
  const { submit, isBusy, error } = useAction(async (field) => {
    const given = inputs.flatMap(([key, input]): [string, Json][] => {
      const [text, type] = [field(`input ${key}`), typeOf(input)];
      return changed.has(key) && (text !== "" || type === "string") ? [[key, valueOf(text, type, key)]] : [];
    });
    const body = { inputs: Object.fromEntries(given), version, name: field("name") || undefined };
    location.hash = runLink(await post<Accepted>(`api/definitions/${namespace}/${name}/runs`, body));
  });
  return (
    <Card title={name} tools={<span className="tag">version {version}</span>}>
      <form className="stack padded" onSubmit={submit}>
        {description && <p>{description}</p>}
        <div className="fields">
          {inputs.map(([key, input]) => (
            <div key={key} onChange={() => changed.add(key)}>
              <Field
                hint={input.description}
                label={
                  <>
                    {key}{" "}
                    <em>{[typeOf(input), input.default === undefined && "required"].filter(Boolean).join(", ")}</em>
                  </>
                }
              >
                <ValueInput
                  name={`input ${key}`}
                  type={typeOf(input)}
                  initial={input.default}
                  required={input.default === undefined}
                />
              </Field>
            </div>
          ))}
          <Field label="Name of the run" hint="Without one, it gets a fresh name.">
            <input name="name" spellCheck={false} placeholder={`${name}-…`} />
          </Field>
        </div>
        <Problem error={error} />
        <div className="row end">
          <button className="primary" disabled={isBusy}>
            Run {name}
          </button>
        </div>
      </form>
    </Card>
  );
}

/** An input with no type is edited as its default is, so `1.10` stays text where the default is text. */
function typeOf({ type, default: value }: InputDeclaration): ValueType | undefined {
  if (type) return type;
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "bool";
  return Array.isArray(value) ? "list" : isJsonObject(value) ? "map" : undefined;
}
