import type { ProcessRef } from "../facts.js";
import { isSameProcess, listProcesses, pidsAfter, variableOf, type ProcessInfo } from "./processes.js";

/** Every process of a container inherits it, which gives away one that has left its session and lost its parent. */
export const MARKER_VARIABLE = "SORTIE_CONTAINER_ID";

/** The processes of one container. */
export interface Tree {
  /** The value of the marker. */
  id: string;
  /** The main process, which leads a session and a group. Only its parent knows that the number still means it. */
  leader?: number;
  /** Members that were seen earlier, and may since have lost every other tie. */
  known: ProcessRef[];
}

/** A negative pid is a group. */
export function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It has ended, or has become another user's.
  }
}

/** One SIGTERM for each member. The leaders must not have been reaped. */
export function terminateTrees(trees: (Tree & { leader: number })[]): void {
  if (trees.length === 0) return;
  const members = membersOf(trees, listProcesses());
  for (const { leader } of trees) signal(-leader, "SIGTERM");
  for (const [member, tree] of members) {
    if (member.group === tree.leader) continue;
    tree.known.push(member);
    signal(member.pid, "SIGTERM");
  }
}

/** Kills what main processes left outside their groups. `candidates` narrows the search, where the system allows. */
export function killTrees(trees: Tree[], candidates: () => number[] | undefined): void {
  const killed = new Set<number>();
  // A member may fork between the look and the signal, so look until there is nobody new.
  for (let before = -1; killed.size > before;) {
    before = killed.size;
    const pids = candidates();
    // Without a cheap search, it is worth one only for members that are known to be there.
    if (!pids && trees.every(({ known }) => known.length === 0)) return;
    for (const { pid } of membersOf(trees, listProcesses(pids)).keys()) {
      signal(pid, "SIGKILL");
      killed.add(pid);
    }
  }
}

/** Kills containers whose spawner has gone, however long ago: a recorded pid counts only with its birth. */
export function killOrphans(trees: Tree[]): void {
  if (trees.length === 0) return;
  const processes = listProcesses();
  const withLeaders = trees.map((tree) => {
    const main = processes.find((each) => tree.known.some((known) => isSameProcess(known, each)));
    return { ...tree, leader: main?.pid };
  });
  killTrees(withLeaders, () => pidsAfter(undefined));
}

function membersOf(trees: Tree[], processes: ProcessInfo[]): Map<ProcessInfo, Tree> {
  const members = new Map<ProcessInfo, Tree>();
  if (processes.length === 0) return members;
  const byId = new Map<string | undefined, Tree>(trees.map((tree) => [tree.id, tree]));
  const byLeader = new Map(trees.map((tree) => [tree.leader, tree]));
  const byKnownPid = new Map(trees.flatMap((tree) => tree.known.map((known) => [known.pid, { tree, known }] as const)));
  const children = new Map<number, ProcessInfo[]>();

  for (const each of processes) {
    children.getOrInsert(each.parent, []).push(each);
    const seen = byKnownPid.get(each.pid);
    const tree =
      byLeader.get(each.session) ??
      (seen && isSameProcess(seen.known, each) ? seen.tree : byId.get(variableOf(each.pid, MARKER_VARIABLE)));
    if (tree) members.set(each, tree);
  }
  // A map's iteration reaches what is added on the way, so this takes in descendants of any depth.
  for (const [member, tree] of members) {
    for (const child of children.get(member.pid) ?? []) if (!members.has(child)) members.set(child, tree);
  }
  return members;
}
