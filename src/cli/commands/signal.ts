import { userInfo } from "node:os";
import type { Client } from "../../client/client.js";
import { SortieError } from "../../client/errors.js";
import type { Json } from "../../spec/json.js";
import { note, show, withClient, type Globals } from "./shared.js";

interface SignalFlags extends Globals {
  approve?: boolean;
  reject?: boolean;
  value?: string;
  reason?: string;
  by?: string;
}

export function signal(name: string, node: string, options: SignalFlags): Promise<void> {
  const { approve, reject, value, reason, by = login() } = options;
  if ([approve, reject, value].filter((each) => each !== undefined).length !== 1)
    throw new SortieError("Invalid", "Give exactly one of --approve, --reject and --value.");
  return withClient(options, async (client) => {
    const answer = value === undefined ? { approve: !reject } : { value: await valueFor(client, name, node, value) };
    const run = await client.signal(name, node, { ...answer, by, reason });
    const done = approve ? "Approved" : reject ? "Rejected" : "Answered";
    show(options, run, () => [`${done} ${node} of ${name}${by ? `, as ${by} (unverified)` : ""}.`]);
  });
}

async function valueFor(client: Client, name: string, node: string, text: string): Promise<Json> {
  const [{ typedValue }, { known, type }] = await Promise.all([import("../assignments.js"), client.gate(name, node)]);
  if (!known) note("A dynamic step has yet to make that gate, so its type is guessed from how the value looks.");
  return typedValue(text, { type }, "--value");
}

/** In a container, the user may have no name. */
function login(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    return undefined;
  }
}
