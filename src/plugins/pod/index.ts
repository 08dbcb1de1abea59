import type { Pod } from "../../spec/kubernetes.js";
import type { Evidence, Verdict } from "../../spec/verdict.js";
import { definePlugin, type Built, type Judgement } from "../plugin.js";
import { buildPod } from "./build.js";
import { OUTPUT_DOCUMENT, stagePlan, withoutStore } from "./data.js";
import { endingOf, type Ending } from "./ending.js";
import { outputsFromFiles, outputsFromMessage } from "./outputs.js";
import { progressOf } from "./progress.js";
import { hasTerminalPhase, viewPod, type ContainerView, type PodView } from "./view.js";

/** Every log record carries it, so a field is absent unless it is needed. */
export interface PodState {
  /** The task's `files.out`. Present, if only as `{}`, exactly where the outputs go through the data store. */
  out?: Record<string, string>;
  permanentExitCodes?: number[];
}

export const podPlugin = definePlugin<PodState>({
  id: "pod",
  stateVersion: 1,

  build(context): Built<PodState> {
    const { pod, primary } = buildPod(context);
    const files = stagePlan(context, primary);
    const { permanentExitCodes } = context.task;
    const state: PodState = permanentExitCodes ? { permanentExitCodes } : {};
    if (files) return { resource: pod, state: { ...state, out: files.out }, files };
    return { resource: withoutStore(pod, primary, context.task), state };
  },

  judge(resource, state, now): Judgement<PodState> {
    const pod = viewPod(resource as Pod);
    const ending = endingOf(pod);
    return {
      verdict: ending ? outcomeOf(pod, ending, state) : progressOf(pod, now),
      active: isActive(pod),
      evidence: evidenceOf(pod, ending?.culprit ?? pod.containers.find(({ role }) => role === "main")),
    };
  },

  collect: {
    plan: ({ out = {} }) => ({ documents: [OUTPUT_DOCUMENT], out }),
    read: (files, { out = {} }) => outputsFromFiles(files, out),
  },
});

/** The verdict on any pod, ours or not. It reads no outputs, and never throws. */
export function podVerdict(pod: Pod, now: number): Verdict {
  const view = viewPod(pod);
  return endingOf(view)?.verdict ?? progressOf(view, now);
}

function outcomeOf(pod: PodView, { verdict, culprit }: Ending, state: PodState): Verdict {
  if (verdict.phase === "succeeded") return state.out ? verdict : outputsFromMessage(pod);
  const declared = state.permanentExitCodes?.some((code) => code === culprit?.exit?.code);
  return declared && verdict.blame === "user" ? { ...verdict, phase: "permanent-failure" } : verdict;
}

function isActive(pod: PodView): boolean {
  const willNeverStart = pod.deletion !== undefined && pod.node === undefined;
  return !hasTerminalPhase(pod) && !willNeverStart && pod.containers.some(({ exit }) => !exit);
}

function evidenceOf({ node }: PodView, container: ContainerView | undefined): Evidence {
  return {
    node,
    exitCode: container?.exit?.code,
    imageDigest: container?.imageId?.match(/sha\d+:[0-9a-f]+$/)?.[0],
    memory: container?.memory,
    startedAt: container?.startedAt,
    finishedAt: container?.exit?.at,
  };
}
