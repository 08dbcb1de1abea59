/**
 * The spawner: a small process that is the parent of every container. Starting a process blocks its parent for a time
 * that grows with the parent's size, and only a parent learns an exit code. So this keeps that cost off the engine, and
 * outlives a killed engine to record how its processes end. Its working directory is the backend's.
 */
import { rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import type { Cause } from "../facts.js";
import { Containers } from "./containers.js";
import { closeInheritedDescriptors } from "./processes.js";
import { receive, send, SOCKET_FILE, type Request } from "./protocol.js";

const SHUTDOWN_GRACE_MS = 2000;
const GATHER_MS = 40;
const GATHER_BACKLOG = 8;
const FIRST_CONNECTION_MS = 20_000;
const SHUT_DOWN: Cause = { reason: "Shutdown", message: "The process was stopped because the engine shut down" };
const ABANDONED: Cause = {
  reason: "EngineLost",
  message: "The process was stopped because the engine died and none came back in time",
};

let engine: Socket | undefined;
let orphanGraceMs = 0;
let orphanTimer = setTimeout(shutDown, FIRST_CONNECTION_MS, ABANDONED);
let shuttingDown = false;

/** One start in each turn of the event loop, so that a burst of them does not hold up the news of exits. */
const requests: Request[] = [];
let gathering: { socket: Socket; since: number } | undefined;

const containers = new Containers((fact) => {
  if (engine) send(engine, fact);
  if (fact.type === "ended") exitIfDone();
});

const server = createServer((socket) => {
  if (engine || shuttingDown) {
    send(
      socket.on("error", () => {}),
      { type: "busy" },
    );
    socket.end();
    return;
  }
  engine = socket;
  clearTimeout(orphanTimer);
  send(socket, { type: "welcome", running: containers.ids() });
  receive<Request>(socket, (request) => {
    if (request.type === "shutDown") shutDown(SHUT_DOWN);
    else if (requests.push(request) === 1) setImmediate(serve);
  });
  socket.once("close", () => {
    engine = undefined;
    // They left no fact, so the next engine asks again.
    requests.length = 0;
    orphanTimer = setTimeout(shutDown, orphanGraceMs, ABANDONED);
    exitIfDone();
  });
});

function serve(): void {
  for (let request; !shuttingDown && (request = requests.shift());) {
    if (request.type === "stop") containers.stop(request.ref, request);
    if (request.type === "configure") ({ env: containers.environment, orphanGraceMs } = request);
    if (request.type === "start") {
      containers.start(request.ref, request.launch);
      if (requests.length > 0) setImmediate(serve);
      break;
    }
  }
  gather(!shuttingDown && requests.length >= GATHER_BACKLOG);
}

/** While many starts wait, news goes in batches. The engine commits each batch, and would take the CPU from the starts. */
function gather(isBusy: boolean): void {
  if (gathering && (!isBusy || performance.now() - gathering.since > GATHER_MS)) {
    gathering.socket.uncork();
    gathering = undefined;
  }
  if (!isBusy || gathering || !engine) return;
  engine.cork();
  gathering = { socket: engine, since: performance.now() };
}

function shutDown(cause: Cause): void {
  shuttingDown = true;
  containers.stopAll({ since: Date.now(), killAt: Date.now() + SHUTDOWN_GRACE_MS, cause });
  exitIfDone();
}

function exitIfDone(): void {
  if (!server.listening || containers.size > 0 || (engine && !shuttingDown)) return;
  // The socket goes last: a successor starts only once nobody answers on it.
  containers.close();
  server.close();
  if (engine) engine.once("close", () => process.exit()).destroySoon();
  else process.exit();
}

for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => shutDown(SHUT_DOWN));
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
closeInheritedDescriptors();
rmSync(SOCKET_FILE, { force: true });
server.listen(SOCKET_FILE, () => process.stdout.write("listening\n"));
