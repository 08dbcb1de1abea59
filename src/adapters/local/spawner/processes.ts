import { execFileSync } from "node:child_process";
import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync } from "node:fs";
import type { ProcessRef } from "../facts.js";

export interface ProcessInfo extends ProcessRef {
  parent: number;
  group: number;
  /** On macOS, which does not tell, the group again. */
  session: number;
}

const LINUX = process.platform === "linux";
/** Linux counts a birth in ticks since boot. Elsewhere it is the time, which `ps` gives in seconds. */
const BIRTH_TOLERANCE = LINUX ? 0 : 2000;
const O_CLOEXEC = 0o2000000;
const FEW_PIDS = 256;
const EXEC_WAIT_MS = 3000;
const buffer = Buffer.allocUnsafe(4096);

/** Of a child that has just started. */
export function birthOf(pid: number): number {
  return LINUX ? Number(readStat(pid)?.birth) : Date.now();
}

export const isSameProcess = (a: ProcessRef, b: ProcessRef): boolean =>
  a.pid === b.pid && Math.abs(a.birth - b.birth) <= BIRTH_TOLERANCE;

/** A reaped pid is not given out again while its group or session has members. So where it is taken, they are not ours. */
export function isTaken(pid: number): boolean {
  if (LINUX) return existsSync(`/proc/${pid}`);
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}

/** The pids that were given out since this one, or all pids. Nothing where the system has no cheap way to tell. */
export function pidsAfter(first: number | undefined): number[] | undefined {
  if (!LINUX) return undefined;
  const last = Number(readShort("/proc/loadavg").split(" ")[4]);
  const count = first === undefined ? NaN : last - first;
  if (!(count >= 0 && count <= FEW_PIDS)) return readdirSync("/proc").map(Number).filter(Number.isInteger);
  return Array.from({ length: count }, (_, index) => last - index);
}

/** The live ones among these pids, or all. */
export function listProcesses(pids = pidsAfter(undefined)): ProcessInfo[] {
  if (!pids) return listWithPs();
  return pids.flatMap((pid) => {
    const stat = readStat(pid);
    return stat?.live ? [stat] : [];
  });
}

export function listWithPs(): ProcessInfo[] {
  const columns = ["pid", "ppid", "pgid", "lstart"].flatMap((column) => ["-o", `${column}=`]);
  const env = { LC_ALL: "C", TZ: "UTC" };
  const lines = execFileSync("/bin/ps", ["-A", ...columns], { encoding: "utf8", env }).trim();
  return lines.split("\n").map((line) => {
    const [pid, parent, group, ...started] = line.trim().split(/\s+/);
    const birth = Date.parse(`${started.join(" ")} UTC`);
    return { pid: Number(pid), parent: Number(parent), group: Number(group), session: Number(group), birth };
  });
}

/** A variable of the environment that the process started with. Only Linux tells. */
export function variableOf(pid: number, name: string): string | undefined {
  if (!LINUX) return undefined;
  try {
    let environment = readFileSync(`/proc/${pid}/environ`, "latin1");
    // It reads as empty in the middle of an exec, which is just where a child that was put in the background may be.
    for (let waited = 0, settled = false; !environment && !settled && waited < EXEC_WAIT_MS; waited++) {
      settled = !readStat(pid)?.inExec;
      if (!settled) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
      environment = readFileSync(`/proc/${pid}/environ`, "latin1");
    }
    const entry = environment.split("\0").find((each) => each.startsWith(`${name}=`));
    return entry?.slice(name.length + 1);
  } catch {
    return undefined;
  }
}

/** Node closes on exec only the low descriptors that it was started with. The others would reach every container. */
export function closeInheritedDescriptors(): void {
  if (!LINUX) return;
  for (const descriptor of readdirSync("/proc/self/fd").map(Number)) {
    const flags = /^flags:\s*(\d+)/m.exec(readShort(`/proc/self/fdinfo/${descriptor}`))?.[1];
    if (descriptor > 2 && flags && !(parseInt(flags, 8) & O_CLOEXEC)) closeSync(descriptor);
  }
}

function readStat(pid: number): (ProcessInfo & { live: boolean; inExec: boolean }) | undefined {
  const text = readShort(`/proc/${pid}/stat`);
  if (!text) return undefined;
  // The fields as proc(5) numbers them. The second is the program's name, which may hold anything.
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  const field = (number: number): number => Number(fields[number - 3]);
  // Zombies and kernel threads have no memory.
  const live = field(23) > 0;
  const inExec = live && field(26) === 0;
  return { pid, parent: field(4), group: field(5), session: field(6), birth: field(22), live, inExec };
}

/** Empty where the process has gone, which is the common case and too common to pay for an exception. */
function readShort(path: string): string {
  let file: number | undefined;
  try {
    if (!existsSync(path)) return "";
    file = openSync(path, "r");
    return buffer.toString("latin1", 0, readSync(file, buffer));
  } catch {
    return "";
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
