import { useEffect, useRef, useState, type FormEvent, type ReactNode } from "react";
import { parseJson, stringifyJson, type Json } from "../../../spec/json.js";
import type { ValueType } from "../../../spec/workflow/inputs.js";
import { Problem } from "./blocks.js";

export type Fields = (name: string) => string;

/** Runs an action one at a time, and keeps its error for the form to show. */
export function useAction(act: (field: Fields) => Promise<unknown>): {
  submit: (event: FormEvent<HTMLFormElement>) => void;
  isBusy: boolean;
  error?: Error;
} {
  const [state, setState] = useState<{ isBusy: boolean; error?: Error }>({ isBusy: false });
  const submit = (event: FormEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const data = new FormData(event.currentTarget);
    setState({ isBusy: true });
    Promise.resolve((name: string) => (data.get(name) ?? "") as string)
      .then(act)
      .then(
        () => setState({ isBusy: false }),
        (error: Error) => setState({ isBusy: false, error }),
      );
  };
  return { ...state, submit };
}

interface DialogProps {
  title: string;
  confirm: string;
  isDanger?: boolean;
  act: (field: Fields) => Promise<unknown>;
  close: () => void;
  children: ReactNode;
}

export function Dialog({ title, confirm, isDanger, act, close, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const dismiss = (): void => dialog.current?.close();
  const { submit, isBusy, error } = useAction((field) => act(field).then(dismiss));
  useEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog ref={dialog} onClose={close} aria-label={title}>
      <form className="stack" onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        <Problem error={error} />
        <div className="row end">
          <button type="button" onClick={dismiss}>
            Cancel
          </button>
          <button className={isDanger ? "primary danger" : "primary"} disabled={isBusy}>
            {confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}

export function Field({ label, hint, children }: { label: ReactNode; hint?: string; children: ReactNode }): ReactNode {
  return (
    <label className="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </label>
  );
}

const EXAMPLES: Partial<Record<ValueType, string>> = {
  list: "[1, 2, 3]",
  map: '{"key": "value"}',
  file: "A file reference",
};

const isText = (type: ValueType | undefined): boolean => type === "string" || type === "file";

/** Numbers are typed as text, since a number field would round a 64-bit integer. */
export function ValueInput({
  name,
  type,
  initial,
  required,
}: {
  name: string;
  type?: ValueType;
  initial?: Json;
  required: boolean;
}): ReactNode {
  const defaultValue =
    initial === undefined || initial === null ? "" : isText(type) ? (initial as string) : stringifyJson(initial);
  const shared = { name, required, defaultValue, spellCheck: false, placeholder: type && EXAMPLES[type] };
  if (type === "list" || type === "map") return <textarea {...shared} rows={2} />;
  if (type !== "bool") return <input {...shared} inputMode={type === "int" ? "numeric" : undefined} />;
  return (
    <select name={name} required={required} defaultValue={defaultValue}>
      {defaultValue === "" && <option />}
      <option>true</option>
      <option>false</option>
    </select>
  );
}

/** With no type, what is not JSON is text. The engine checks the type. */
export function valueOf(text: string, type: ValueType | undefined, name: string): Json {
  try {
    return isText(type) ? text : parseJson(text);
  } catch {
    if (type === undefined) return text;
    throw new Error(
      `The value of ${name} must be ${type === "int" || type === "float" ? "a number" : `a ${type}, as JSON`}.`,
    );
  }
}
