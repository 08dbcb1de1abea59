import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { podPlugin, podVerdict, type PodState } from "../../src/plugins/pod/index.js";
import { trimPod } from "../../src/plugins/pod/trim.js";
import type { Pod } from "../../src/spec/kubernetes.js";
import { LIMITS } from "../../src/spec/limits.js";
import { cases, expectedOfRecordings, fixture, recording, recordingNames } from "./support.js";

const TERMINAL = ["succeeded", "retryable-failure", "permanent-failure"];
const everyPod = [
  ...cases.map(({ pod, now }) => ({ pod, now: Date.parse(now) })),
  ...recordingNames.flatMap((name) => recording(name).map((pod) => ({ pod, now: Date.parse("2027-01-02T07:12:48Z") }))),
];

function judge(name: string, state: PodState = {}, change?: (pod: Pod) => void) {
  const { pod, now } = fixture(name);
  change?.(pod);
  return podPlugin.judge(pod, state, now);
}

describe("the rules", () => {
  test.each(cases)("$name", ({ pod, now, expect: expected }) => {
    expect(podVerdict(pod, Date.parse(now))).toMatchObject(expected);
    expect(podPlugin.judge(pod, {}, Date.parse(now)).verdict).toMatchObject(expected);
  });

  test.each(Object.entries(expectedOfRecordings))("recording %s", (name, { now, expect: expected }) => {
    const verdicts = recording(name).map((pod) => podPlugin.judge(pod, {}, Date.parse(now)).verdict);
    expect(verdicts.at(-1)).toMatchObject(expected);
    expect(verdicts.find(({ phase }) => TERMINAL.includes(phase)) ?? verdicts.at(-1)).toMatchObject(expected);
  });

  test("an exit 0 on SIGTERM is no success where the kubelet's own delete has moved the timestamp past it", () => {
    const { verdict } = judge("deleted-exits-0-on-sigterm", {}, (pod) => {
      pod.metadata.deletionTimestamp = "2027-01-02T07:03:25Z";
    });
    expect(verdict).toMatchObject({ code: "Interrupted", blame: "system" });
  });

  test("a disruption that has only been announced leaves a pod running", () => {
    const { verdict } = judge("running", {}, (pod) => {
      pod.status!.conditions!.push({
        type: "DisruptionTarget",
        status: "True",
        lastTransitionTime: "2026-03-02T11:59:00Z",
      });
    });
    expect(verdict).toEqual({ phase: "running" });
  });

  test("the verdict changes exactly at recheckAt", () => {
    const { pod, now } = fixture("image-pull-backoff-179s");
    expect(podVerdict(pod, now)).toMatchObject({ reason: "ImagePullBackOff", recheckAt: now + 1000 });
    expect(podVerdict(pod, now + 999).phase).toBe("initializing");
    expect(podVerdict(pod, now + 1000).phase).toBe("retryable-failure");
  });

  test("the grace starts again when the init containers have finished", () => {
    const { pod, now } = fixture("image-pull-backoff-180s");
    pod.status!.conditions!.find(({ type }) => type === "Initialized")!.lastTransitionTime = new Date(
      now,
    ).toISOString();
    expect(podVerdict(pod, now)).toMatchObject({ phase: "initializing", recheckAt: now + 180_000 });
  });

  test.each([
    ["exit-3", [3], "permanent-failure"],
    ["exit-3", [4], "retryable-failure"],
    ["failed-137-no-primary", [137], "retryable-failure"],
    ["deleted-then-exit-143", [143], "retryable-failure"],
    ["deadline-exceeded-143", [143], "retryable-failure"],
  ])("%s with permanentExitCodes %j is a %s", (name, permanentExitCodes, phase) => {
    expect(judge(name, { permanentExitCodes }).verdict.phase).toBe(phase);
  });

  test("any value in any place of a pod still gets a verdict", async () => {
    const damage = (value: any, path: number[], junk: unknown): unknown => {
      const keys = typeof value === "object" && value !== null ? Object.keys(value) : [];
      if (path.length === 0 || keys.length === 0) return junk;
      const key = keys[path[0]! % keys.length]!;
      return Object.assign(Array.isArray(value) ? [] : {}, value, { [key]: damage(value[key], path.slice(1), junk) });
    };
    const property = fc.property(
      fc.constantFrom(...everyPod),
      fc.array(fc.nat(), { maxLength: 6 }),
      fc.jsonValue(),
      ({ pod, now }, path, junk) => {
        const verdict = podVerdict(damage(pod, path, junk) as Pod, now);
        expect([...TERMINAL, "queued", "initializing", "running", "unknown"]).toContain(verdict.phase);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 5000 });
  });
});

describe("messages", () => {
  test.each([
    ["exit-3", /^Container "main" exited with code 3/],
    ["command-not-found", /could not start: .*executable file not found/],
    ["init-oom", /^Init container "fetch" ran out of memory/],
    ["oom", /ran out of memory at its limit of \d+Mi/],
    ["drained", /EvictionByEvictionAPI/],
    ["evicted-for-disk", /EmptyDir volume "v"/],
    ["unschedulable", /nodes are available/],
    ["image-not-found", /"main" cannot start: Back-off pulling image/],
    ["init-running", /^Init container "fetch" has not finished/],
  ])("%s", (name, message) => {
    expect(judge(name).verdict).toMatchObject({ message: expect.stringMatching(message) });
  });

  test("every wait has a reason and a message", () => {
    const waits = everyPod
      .map(({ pod, now }) => podVerdict(pod, now))
      .filter(({ phase }) => ![...TERMINAL, "running"].includes(phase));
    expect(waits.length).toBeGreaterThan(50);
    for (const wait of waits) expect(wait).toMatchObject({ reason: expect.any(String), message: expect.any(String) });
  });

  test("a long termination message keeps its end", () => {
    const { verdict } = judge("exit-3", {}, (pod) => {
      pod.status!.containerStatuses![0]!.state!.terminated!.message = `${"😀".repeat(1020)}KeyError!`;
    });
    const { message } = verdict as { message: string };
    expect(message).toMatch(/^Container "main" exited with code 3.*KeyError!$/);
    expect(message).not.toMatch(/\p{Surrogate}/u);
    expect(message.length).toBeLessThanOrEqual(LIMITS.messageCharacters);
  });
});

describe("active", () => {
  test.each([
    ["empty-status", true],
    ["invalid-image-name", true],
    ["sidecar-outlives-primary", true],
    ["native-sidecar-alive-primary-done", true],
    ["deleted-then-exit-143", false],
    ["evicted-at-admission", false],
  ])("%s: %s", (name, active) => {
    expect(judge(name).active).toBe(active);
  });

  test("ends with the last container, before the pod's phase does", () => {
    expect(judge("exit-3", {}, (pod) => void (pod.status!.phase = "Running")).active).toBe(false);
  });

  test("ends with deletion only for a pod that has no node", () => {
    const deleted = (pod: Pod) => void (pod.metadata.deletionTimestamp = "2026-03-02T12:00:00Z");
    expect(judge("pending-unschedulable", {}, deleted).active).toBe(false);
    expect(judge("container-creating", {}, deleted).active).toBe(true);
  });
});

describe("evidence", () => {
  test("is of the container that decided", () => {
    expect(judge("init-oom").evidence).toMatchObject({
      node: "node-a",
      exitCode: 137,
      startedAt: Date.parse("2026-03-02T11:58:20Z"),
      finishedAt: Date.parse("2026-03-02T11:59:55Z"),
    });
    expect(judge("oom").evidence).toMatchObject({
      memory: expect.stringMatching(/Mi$/),
      imageDigest: expect.stringMatching(/^sha256:798e/),
    });
  });

  test("has no start for a container that never started", () => {
    expect(judge("command-not-found").evidence).toMatchObject({ exitCode: 128, startedAt: undefined });
  });
});

describe("trimming", () => {
  test("changes no judgement", () => {
    for (const { pod, now } of everyPod) {
      const hint = JSON.parse(JSON.stringify(trimPod(pod)));
      expect(podPlugin.judge(hint, {}, now)).toEqual(podPlugin.judge(pod, {}, now));
    }
  });

  test("keeps the identity and our marks, and nothing of the user's", () => {
    const { pod } = fixture("drained");
    pod.metadata.labels = { "sortie.dev/run": "report", team: "private" };
    pod.metadata.annotations = { "sortie.dev/attempt": "1", "data.sortie.dev/inputs": "private" };
    Object.assign(pod.spec.containers[0]!, { command: ["private"], env: [{ name: "KEY", value: "private" }] });
    const hint = trimPod(pod);
    expect(hint.metadata).toEqual({
      ...pod.metadata,
      labels: { "sortie.dev/run": "report" },
      annotations: { "sortie.dev/attempt": "1" },
    });
    expect(hint.status!.observedGeneration).toBe(2);
    expect(JSON.stringify(hint)).not.toContain("private");
  });
});
