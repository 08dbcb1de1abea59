import { spawn } from "node:child_process";
import { statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { aborted } from "../../actors/ports/clock.js";
import { isName } from "../../adapters/nats/subjects.js";
import { namedServer } from "../../client/locate.js";
import { callOwner, CONNECTION_FILE, readState, stateDirectory, type Connection } from "../../client/state.js";
import { viewerTokenOf } from "../../inspector/tokens.js";
import type { Source } from "../../inspector/views/source.js";
import { makeStateDirectory, newToken } from "../host/files.js";
import { interruption } from "../signals.js";
import { readSource, sourceName } from "../source.js";
import { clientFor, note, show, withClient, type Globals } from "./shared.js";

type Flags = Globals & { port?: number; open: boolean; readOnly?: boolean };

export async function inspect(target: string | undefined, flags: Flags): Promise<void> {
  if (target !== undefined && (!isName(target) || statSync(target, { throwIfNoEntry: false })?.isFile())) {
    const { openFile } = await import("../../inspector/views/file.js");
    const source = await openFile(basename(sourceName(target)), await readSource(target));
    return serve(source, `#/runs/${source.file!.run.namespace}/${source.file!.run.name}`, flags);
  }

  const { namespace } = flags;
  const run = target === undefined ? undefined : { namespace: namespace ?? "default", name: target };
  const place = run ? `#/runs/${run.namespace}/${run.name}` : namespace ? `#/runs?namespace=${namespace}` : "";
  const served = flags.port === undefined ? await pageOfEngine(flags) : undefined;
  if (served) {
    if (run) await withClient(flags, (client) => client.identify(run));
    return announce(served, place, flags);
  }
  const [client, { LiveSource }] = await Promise.all([
    clientFor({ ...flags, namespace: undefined }),
    import("../../inspector/views/live.js"),
  ]);
  if (run) await client.identify(run).catch((error: unknown) => client.close().then(() => Promise.reject(error)));
  return serve(new LiveSource(client), place, flags);
}

/** That of the `sortie up` that other commands would use. */
async function pageOfEngine({ nats, stateDir }: Flags): Promise<string | undefined> {
  if (namedServer(nats, stateDir)) return undefined;
  const directory = stateDirectory(stateDir);
  const call = await callOwner(directory);
  call?.socket.destroy();
  return call && !call.owner.temporary ? readState<Connection>(directory, CONNECTION_FILE)?.inspectorUrl : undefined;
}

async function serve(source: Source, place: string, flags: Flags): Promise<void> {
  const { serveSource } = await import("../../inspector/server.js");
  const token = newToken();
  const server = await serveSource({ host: "127.0.0.1", port: flags.port ?? 0, token }, source);
  const interrupted = interruption();
  try {
    announce(`http://127.0.0.1:${server.port}/?token=${token}`, place, flags);
    note("The page is served until you press Ctrl-C.");
    await aborted(interrupted);
  } finally {
    await server.stop();
  }
}

function announce(page: string, place: string, flags: Flags): void {
  const url = new URL(place, page);
  if (flags.readOnly) url.searchParams.set("token", viewerTokenOf(url.searchParams.get("token")!));
  show(flags, { url: url.href }, () => [url.href]);
  if (flags.open && !flags.readOnly && !flags.json && process.stdout.isTTY)
    openBrowser(url, stateDirectory(flags.stateDir));
}

/** By way of a private file, since every user of the machine can read a command's arguments. */
function openBrowser({ href }: URL, stateDir: string): void {
  const file = join(stateDir, "inspect.html");
  makeStateDirectory(stateDir);
  writeFileSync(file, `<!doctype html><meta http-equiv="refresh" content="0; url=${href}">\n`, { mode: 0o600 });
  const opener = process.platform === "darwin" ? "open" : process.platform === "win32" ? "explorer" : "xdg-open";
  spawn(opener, [file], { stdio: "ignore", detached: true })
    .on("error", () => note("No browser could be started. Open the link above."))
    .unref();
}
