import type { Failure } from "../spec/failure.js";
import type { ExecutionQuery } from "../spec/queries.js";
import { OTHERS, type TokenShare } from "../spec/summary.js";

const SHOWN_RANGES = 8;
const SHOWN_NAMES = 8;
const SHOWN_SHARES = 5;

/** `4,963`. Intl would do it, after 20 ms of loading. */
export function count(number: number): string {
  return String(number).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function plural(number: number, noun: string): string {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** `indexes 12, 40-73`, with an ellipsis where fewer than `total` are shown. */
export function describeIndexes(ranges: [number, number][], total: number, most = SHOWN_RANGES): string {
  const shown = ranges.slice(0, most);
  const parts = shown.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`));
  if (shown.reduce((sum, [first, last]) => sum + last - first + 1, 0) < total) parts.push("…");
  return `${total === 1 ? "index" : "indexes"} ${parts.join(", ")}`;
}

export function describeShares(shares: TokenShare[]): string {
  const parts = shares
    .slice(0, SHOWN_SHARES)
    .map(
      ({ namespace, run, tokens }) =>
        `${namespace === OTHERS.namespace ? "other namespaces" : `${namespace}/${run}`} (${plural(tokens, "token")})`,
    );
  if (shares.length > SHOWN_SHARES) parts.push(`${count(shares.length - SHOWN_SHARES)} more`);
  return parts.join(", ");
}

/** A message may quote the end of a log. Its subject comes first, and the cause tends to be its last line. */
export function oneLine(message: string): string {
  const [first = "", ...rest] = message.trim().split(/\r?\n/);
  return rest.length > 0 ? `${first.split(": ")[0]}: … ${rest.at(-1)!.trim()}` : first;
}

/** The words that pick a run out on the command line. */
export function runArguments({ name, namespace }: { name: string; namespace: string }): string {
  return namespace === "default" ? name : `${name} -n ${namespace}`;
}

/** Likewise, for a node or a shard of a run. */
export function placeArguments({ node, index, ...run }: ExecutionQuery): string {
  const nodeFlag = node === undefined ? "" : ` --node ${shellWord(node)}`;
  return `${runArguments(run)}${nodeFlag}${index === undefined ? "" : ` --index ${index}`}`;
}

/** People paste the commands that we show, and a node's name may hold anything. */
export function shellWord(text: string): string {
  return /^[\w@/.:+-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

export function describeNames(names: string[]): string {
  const rest = names.length - SHOWN_NAMES;
  return `${names.slice(0, SHOWN_NAMES).join(", ")}${rest > 0 ? ` and ${count(rest)} more` : ""}`;
}

/** The code of a plain non-zero exit says nothing that its message does not. */
export function describeFailure(who: string, { code, message }: Failure): string {
  return sentence(code === "Error" ? `${who} failed` : `${who} failed with ${code}`, message);
}

export function sentence(lead: string, detail?: string): string {
  const text = detail?.trim() ? `${lead}: ${oneLine(detail)}` : lead;
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
