import { eventually, Sandbox } from "../support/cli.js";

/** `sortie up`, with a client of its HTTP API. */
export async function startInspector(config: object = {}, ...flags: string[]) {
  const box = new Sandbox();
  const engine = await box.up("--config", box.write("config.json", config), ...flags);
  const token = new URL(engine.inspectorUrl).searchParams.get("token")!;
  const call = (path: string, body?: unknown, headers: object = {}) =>
    fetch(new URL(path, engine.inspectorUrl), {
      method: body === undefined ? "GET" : "POST",
      body: typeof body === "string" || body === undefined ? body : JSON.stringify(body),
      headers: { authorization: `Bearer ${token}`, ...headers },
    });
  const json = async (path: string, body?: unknown): Promise<any> => (await call(path, body)).json();
  const until = (name: string, holds: (summary: any) => unknown) =>
    eventually(async () => {
      const summary = await json(`/api/runs/default/${name}`);
      if (!holds(summary)) throw new Error(`Not yet: ${JSON.stringify(summary)}`);
      return summary;
    });
  const run = async (document: unknown) =>
    until((await json("/api/runs", document)).name, (summary) => summary.settled);
  return { box, engine, token, call, json, until, run };
}

export type Inspector = Awaited<ReturnType<typeof startInspector>>;

export const shell = (script: string, fields: object = {}) => ({
  image: "local/busybox:1",
  command: ["sh", "-c", script],
  ...fields,
});

export const documentOf = (kind: string, name: string, spec: object) => ({
  apiVersion: "sortie.dev/v1",
  kind,
  metadata: { name },
  spec,
});

/** Runs `sortie inspect` until the sandbox goes, and gives the link that it prints. */
export async function inspect(box: Sandbox, ...args: string[]) {
  const command = box.start(["inspect", ...args]);
  await command.says("Ctrl-C");
  await eventually(() => new URL(command.output.stdout));
  return { ...command, url: command.output.stdout.trim() };
}
