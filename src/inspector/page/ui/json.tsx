import type { ReactNode } from "react";
import { stringifyJson } from "../../../spec/json.js";
import { count } from "../format.js";

const MOST_CHARACTERS = 20_000;
const TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;
/** A list of short values reads better along a line than down the page. */
const SHORT_LIST = /\[\n +((?:[^\s{}[\]][^\n{}[\]]{0,23}\n +)*[^\s{}[\]][^\n{}[\]]{0,23})\n *\]/g;

/** It colours the exact text, so that no number passes through a float. */
export function JsonView({ value }: { value: unknown }): ReactNode {
  const whole = stringifyJson(value, 2);
  const text = whole
    .slice(0, MOST_CHARACTERS)
    .replaceAll(SHORT_LIST, (_, items: string) => `[${items.replaceAll(/\n\s+/g, " ")}]`);
  return (
    <pre className="json" tabIndex={0}>
      {text.split(TOKEN).map((part, index) =>
        index % 2 === 0 ? (
          part
        ) : (
          <span key={index} className={part.endsWith(":") ? "key" : part.startsWith('"') ? "text" : "number"}>
            {part}
          </span>
        ),
      )}
      {whole.length > MOST_CHARACTERS && `\n… and ${count(whole.length - MOST_CHARACTERS)} more characters`}
    </pre>
  );
}
