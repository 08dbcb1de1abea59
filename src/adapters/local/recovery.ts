import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { appendFact, FACTS_SUFFIX, readFacts, runId, type Cause, type RunFact } from "./facts.js";
import { killOrphans, type Tree } from "./spawner/tree.js";
import { apply, newState, type PodState } from "./state.js";

const LOST: Cause = {
  reason: "ProcessLost",
  message: "The process ended unrecorded: the machine restarted, or Sortie's spawner was killed",
};

/** Reads every pod, oldest first. A container that has no ending and is not among `running` is killed and lost. */
export function recoverPods(directory: string, running: ReadonlySet<string>): PodState[] {
  const files = readdirSync(directory);
  const states = files
    .filter((file) => file.endsWith(FACTS_SUFFIX))
    .flatMap((file) => readPod(directory, file.slice(0, -FACTS_SUFFIX.length)) ?? []);

  const uids = new Set(states.map(({ uid }) => uid));
  for (const file of files) {
    const uid = /^([0-9a-f-]{36})\./.exec(file)?.[1];
    if (uid && !uids.has(uid)) rmSync(join(directory, file), { force: true, recursive: true });
  }

  const lost = states.flatMap((state) =>
    [...state.runs]
      .filter(([, { ending }]) => !ending)
      .map(([container, { run, process }]) => ({ state, ref: { uid: state.uid, container, run }, process }))
      .filter(({ ref }) => !running.has(runId(ref))),
  );
  killOrphans(lost.map(({ ref, process }): Tree => ({ id: runId(ref), known: process ? [process] : [] })));
  for (const { state, ref } of lost) {
    const ending = { at: Date.now(), exitCode: 137, reason: "ContainerStatusUnknown", cause: LOST };
    const fact: RunFact = { type: "ended", ...ref, ending };
    appendFact(directory, ref.uid, fact);
    apply(state, fact);
  }

  const createdAt = ({ pod }: PodState): number => Date.parse(pod.metadata.creationTimestamp!);
  return states.sort((a, b) => createdAt(a) - createdAt(b));
}

function readPod(directory: string, uid: string): PodState | undefined {
  const [first, ...facts] = readFacts(directory, uid);
  if (first?.type !== "created") return undefined;
  const state = newState(first.pod);
  for (const fact of facts) apply(state, fact);
  return state;
}
