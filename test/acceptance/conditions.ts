import assert from "node:assert/strict";
import { problemsOf } from "../chaos/audit.js";
import { sum, type Played } from "./containers.js";
import type { Night } from "./night.js";
import { itemAt, MEMORY, OOM_SHARDS, POOL, RETRIES, scoreOf, TEAM_SHARDS } from "./work.js";

const range = (length: number) => Array.from({ length }, (_, index) => index);
const ascending = (numbers: number[]) => numbers.sort((a, b) => a - b);
const ended = (pods: Played[], end: Played["end"]) => pods.filter((pod) => pod.end === end);
const podsOf = ({ played }: Night, { namespace, name }: Night["first"]) =>
  played.filter((pod) => pod.namespace === namespace && pod.run === name);

/** Each throws, or says what it found. They hold Sortie's account to the kubelet's and the API server's. */
export const CONDITIONS: Record<string, (night: Night) => string> = {
  "The schedule started one run, and it failed"({ runs, first, namespace }) {
    const started = runs.filter(({ summary }) => summary.namespace === namespace && summary.parent);
    assert.deepEqual(
      started.map(({ summary }) => [summary.name, summary.parent!.name, summary.phase]),
      [[first.name, "nightly", "Failed"]],
    );
    return first.name;
  },

  "`why` names the shards that ran out of memory, and their cause"({ why, hungry, shards }) {
    const cause = `OOMKilled at ${MEMORY.tooLittle}`;
    const text = why.replace(/\s+/g, " ");
    assert.ok(text.includes(`${(shards - OOM_SHARDS).toLocaleString("en")} succeeded; ${OOM_SHARDS} ${cause}`), why);
    const lists = [...text.matchAll(new RegExp(`${cause}:? \\(?indexes ([-\\d, ]+)`, "g"))];
    const named = [...lists.at(-1)![1]!.matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, from, to = from]) =>
      range(Number(to) - Number(from) + 1).map((step) => Number(from) + step),
    );
    assert.deepEqual(named, hungry);
    return `${named.length} ${cause}`;
  },

  "One `recover` runs only those and the reduce"(night) {
    const pods = podsOf(night, night.recovery).filter(({ end }) => end !== "preempt");
    assert.deepEqual(
      pods.map(({ role, index, end }) => `${role} ${index} ${end}`).sort(),
      ["reduce 0 succeed", ...night.hungry.map((index) => `score ${index} succeed`)].sort(),
    );
    return `${pods.length} pods, and ${ended(podsOf(night, night.recovery), "preempt").length} more that were preempted`;
  },

  "Every output is right, and was computed once"({ shards, outputs, recovery, played }) {
    const scores = range(shards).map((index) => scoreOf(itemAt(index)));
    assert.deepEqual(outputs, { score: scores });
    assert.deepEqual([recovery.phase, recovery.outputs], ["Succeeded", { total: sum(scores) }]);
    const successes = ended(played, "succeed").filter(({ role }) => role === "score");
    assert.deepEqual(ascending(successes.map(({ index }) => index)), range(shards));
    return `${scores.length} outputs, and their total`;
  },

  "No preemption spent a user retry"({ runs, played, hungry }) {
    const failures = new Map<string, string>();
    for (const { records } of runs) {
      const uids = new Map<string, string>();
      for (const { path, event } of records) {
        if (event.type === "created") uids.set(`${path} ${event.attempt}`, event.resource.uid);
        if (event.type === "failed" && "attempt" in event)
          failures.set(uids.get(`${path} ${event.attempt}`)!, `${event.failure.code} ${event.failure.blame}`);
      }
    }
    const expected = { preempt: "Interrupted system", oom: "OOMKilled user" };
    assert.deepEqual(
      played.flatMap((pod) =>
        failures.get(pod.uid) === expected[pod.end] ? [] : { ...pod, as: failures.get(pod.uid) },
      ),
      [],
    );
    // A shard that was preempted on the way still got every retry of its own.
    const kills = ended(played, "oom");
    assert.deepEqual(
      ascending(kills.map(({ index }) => index)),
      hungry.flatMap((index) => range(RETRIES + 1).map(() => index)),
    );
    assert.ok(
      kills.some(({ attempt }) => attempt > RETRIES),
      "No shard was both preempted and out of memory",
    );
    const preempted = ended(played, "preempt").length;
    return `${preempted} of ${played.length} pods were preempted, ${Math.round((100 * preempted) / played.length)}%`;
  },

  "The pool was never exceeded, and lost no token"({ witness, left }) {
    assert.equal(witness.peaks[POOL.name], POOL.size);
    assert.deepEqual(left.pool, { ...POOL, used: 0, holders: [], queue: [] });
    return `at most ${witness.peaks[POOL.name]} pods on ${POOL.size} tokens`;
  },

  "The other teams waited out their quotas, and got their results"({ teams, teamRuns, runs }) {
    const outputs = { score: range(TEAM_SHARDS).map(scoreOf) };
    for (const run of teamRuns.flat()) assert.deepEqual([run.name, run.outputs], [run.name, outputs]);
    const waits = teams.map(
      (team) =>
        runs
          .flatMap(({ summary, records }) => (summary.namespace === team ? records : []))
          .filter(({ event }) => event.type === "createDelayed" && event.reason === "Quota").length,
    );
    assert.ok(Math.min(...waits) > 0, "A team never met its quota");
    return `${teamRuns.map((each) => each.length).join(" and ")} runs, with ${waits.join(" and ")} waits`;
  },

  "No pod is left"({ left, witness, played }) {
    assert.deepEqual(left.pods, []);
    assert.equal(witness.seen.size, played.length);
    return `of ${witness.seen.size}`;
  },

  "The replay of every run matches"({ runs, teamRuns }) {
    // The schedule, its run and the recovery.
    assert.equal(runs.length, 3 + teamRuns.flat().length);
    assert.deepEqual(
      runs.flatMap(({ records, summary, events }) =>
        problemsOf(records, summary, events).map((problem) => `${summary.namespace}/${summary.name}: ${problem}`),
      ),
      [],
    );
    return `${runs.length} runs, ${sum(runs.map(({ records }) => records.length))} records`;
  },
};
