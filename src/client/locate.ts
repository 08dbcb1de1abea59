import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import type { NatsFiles } from "../actors/ports/remote.js";
import { SortieError } from "./errors.js";
import { natsFilesOf } from "./nats-files.js";
import {
  callOwner,
  CONNECTION_FILE,
  OWNER_FILE,
  readState,
  stateDirectory,
  type Backend,
  type Connection,
} from "./state.js";
import { dismissAhead, forkAhead, startTemporary } from "./temporary-process.js";

export interface LocateOptions {
  /** Default: `SORTIE_NATS_URL`, unless `stateDir` is given. */
  natsUrl?: string;
  /** Credentials and TLS for that server. Default: `SORTIE_NATS_CREDS`, `_CA`, `_CERT` and `_KEY`. */
  natsFiles?: NatsFiles;
  /** Where `sortie up` keeps its state. Default: `SORTIE_STATE_DIR`, or else the platform's place. */
  stateDir?: string;
  /** Where nothing is up on the state directory, starts an engine that lasts until its last client closes. */
  temporary?: boolean;
  /** Hears what a temporary engine has to say while it starts, such as that it is getting nats-server. */
  onNotice?: (line: string) => void;
}

export interface Location {
  natsUrl: string;
  natsFiles?: NatsFiles;
  /** Known only for the engine of a state directory. */
  backend?: Backend;
  temporary: boolean;
  /** A temporary engine starts no task until one of its clients has called this. */
  wantWork(): void;
  /** Lets a temporary engine go. For its last client, this resolves once it has gone. */
  release(): Promise<void>;
}

const GREETING_WAIT_MS = 60_000;
const STARTS = 5;

/** Nothing where the engine is to be found by its state directory. */
export function namedServer(natsUrl: string | undefined, stateDir: string | undefined): string | undefined {
  return natsUrl ?? (stateDir ? undefined : process.env.SORTIE_NATS_URL);
}

/** For a caller with slow work to do before it connects, so that a temporary engine can load its code meanwhile. */
export async function expectTemporary({ natsUrl, stateDir }: LocateOptions): Promise<void> {
  if (namedServer(natsUrl, stateDir)) return;
  const directory = stateDirectory(stateDir);
  if (!existsSync(join(directory, OWNER_FILE))) await forkAhead(directory);
}

/** `onLost` hears of a temporary engine that died and could not be started again. */
export async function locate(options: LocateOptions, onLost: (error: unknown) => void): Promise<Location> {
  const natsUrl = namedServer(options.natsUrl, options.stateDir);
  if (natsUrl)
    return {
      natsUrl,
      natsFiles: options.natsFiles ?? natsFilesOf({}),
      temporary: false,
      wantWork: () => {},
      release: async () => {},
    };

  const stateDir = stateDirectory(options.stateDir);
  const first = await attachOrStart(stateDir, options);
  let hold: Socket | undefined;
  let released = false;
  let wantsWork = false;
  const keep = ({ socket, temporary }: Attachment): void => {
    if (!temporary || released) return void socket.destroy();
    hold = socket.once("close", () => {
      hold = undefined;
      if (!released) attachOrStart(stateDir, options).then(keep, onLost);
    });
    if (wantsWork) hold.write("\n");
  };
  keep(first);

  return {
    natsUrl: first.natsUrl,
    backend: first.backend,
    temporary: first.temporary,
    wantWork: () => {
      if (!wantsWork) hold?.write("\n");
      wantsWork = true;
    },
    release: () => {
      released = true;
      return new Promise((gone) => (hold ? hold.end().once("close", () => gone()) : gone()));
    },
  };
}

interface Attachment extends Connection {
  socket: Socket;
  temporary: boolean;
}

async function attachOrStart(stateDir: string, options: LocateOptions): Promise<Attachment> {
  let attachment = await attach(stateDir);
  if (attachment) dismissAhead(stateDir);
  // More than one start is needed only where the engine that came first stops before we reach it.
  for (let starts = 0; !attachment && options.temporary && starts < STARTS; starts++) {
    const child = await startTemporary(stateDir, options.onNotice);
    try {
      attachment = await attach(stateDir);
    } finally {
      if (child.connected) child.disconnect();
    }
  }
  if (attachment && (options.temporary || !attachment.temporary)) return attachment;
  attachment?.socket.destroy();
  throw new SortieError(
    "Unavailable",
    `${attachment ? "Only a temporary" : "No"} engine is up on ${stateDir}. Start one with \`sortie up\`, or name one with --nats or SORTIE_NATS_URL.`,
  );
}

async function attach(stateDir: string): Promise<Attachment | undefined> {
  const call = await callOwner(stateDir);
  if (!call) return undefined;
  const { owner, socket } = call;
  const greeted = await new Promise<boolean>((resolve, reject) => {
    socket.once("data", () => resolve(true)).once("close", () => resolve(false));
    socket.setTimeout(GREETING_WAIT_MS, () => {
      reject(new SortieError("Unavailable", `The engine on ${stateDir} (pid ${owner.pid}) does not answer.`));
      socket.destroy();
    });
  });
  const connection = greeted && readState<Connection>(stateDir, CONNECTION_FILE);
  if (!connection) return void socket.destroy();
  return { ...connection, temporary: owner.temporary, socket: socket.setTimeout(0) };
}
