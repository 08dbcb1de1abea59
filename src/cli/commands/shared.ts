import type { Client } from "../../client/client.js";
import { natsFilesOf, type NatsFlags } from "../../client/nats-files.js";
import { stderr, stdout, type Line } from "../terminal/output.js";

/** What every command takes. */
export interface Globals extends NatsFlags {
  namespace?: string;
  json?: boolean;
  nats?: string;
  stateDir?: string;
}

export type ClientFlags = Globals & { detach?: boolean };

/** A run that is to outlive the command needs an engine that does too. */
export async function clientFor({ namespace, nats, stateDir, detach, ...flags }: ClientFlags): Promise<Client> {
  const { connect } = await import("../../client/connect.js");
  const onNotice = (line: string): void => stderr.print(line);
  return connect({ namespace, natsUrl: nats, natsFiles: natsFilesOf(flags), stateDir, temporary: !detach, onNotice });
}

export async function withClient<Result>(
  flags: ClientFlags,
  use: (client: Client) => Promise<Result>,
): Promise<Result> {
  const client = await clientFor(flags);
  try {
    return await use(client);
  } finally {
    await client.close();
  }
}

export function show<Value>({ json }: Globals, value: Value, view: (value: Value) => Line[]): void {
  if (json) stdout.json(value);
  else stdout.printAll(view(value));
}

export function note(text: string): void {
  stderr.print([["dim", text]]);
}
