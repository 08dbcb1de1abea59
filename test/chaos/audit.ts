import { isDeepStrictEqual } from "node:util";
import { jetstream } from "@nats-io/jetstream";
import type { NatsConnection } from "@nats-io/transport-node";
import { Replay } from "../../src/actors/replay/index.js";
import type { Commit, LogRecord } from "../../src/actors/run/records.js";
import { STREAMS, SUBJECTS } from "../../src/adapters/nats/subjects.js";
import { parseJson, stringifyJson } from "../../src/spec/json.js";
import type { Strike } from "./faults.js";
import { POOLS, type Promised } from "./load.js";
import type { PodWitness } from "./pods.js";
import { persist } from "./processes.js";

/** A create that a frozen engine had begun lands within this long of its waking. */
const WAKING_MS = 5000;

/** All that the stream holds, by subject. */
export async function contentsOf(nats: NatsConnection, stream: string, subject: string) {
  const bySubject = new Map<string, string[]>();
  const consumer = await jetstream(nats).consumers.get(stream, { filter_subjects: subject });
  if ((await consumer.info()).num_pending === 0) return bySubject;
  for await (const message of await consumer.consume()) {
    if (!bySubject.has(message.subject)) bySubject.set(message.subject, []);
    bySubject.get(message.subject)!.push(message.string());
    if (message.info.pending === 0) break;
  }
  return bySubject;
}

interface Evidence {
  nats: NatsConnection;
  namespace: string;
  promised: Promised[];
  pods: PodWitness<keyof typeof POOLS>;
  strikes: Strike[];
}

/** Holds what NATS has stored, and what the API server saw, to what was promised. */
export async function audit({ nats, namespace, promised, pods, strikes }: Evidence) {
  const problems: string[] = [];
  const logs = await persist(() => contentsOf(nats, STREAMS.log, SUBJECTS.log("run.>")));
  const events = await persist(() => contentsOf(nats, STREAMS.events, SUBJECTS.events(namespace, "*")));
  const loggedPods = new Set<string>();
  const summaries = new Map<string, any[]>();
  let recordCount = 0;

  for (const [subject, commits] of logs) {
    const name = subject.split(".").at(-1)!;
    const records = commits.flatMap((body) => (parseJson(body) as unknown as Commit).records);
    recordCount += records.length;
    for (const { event } of records) if (event.type === "created") loggedPods.add(event.resource.uid);
    const summary = await persist(async () => {
      const answer = (await nats.request(SUBJECTS.get(namespace, name), "", { timeout: 5000 })).json<any>();
      if (answer.error?.code === "Unavailable") throw new Error(answer.error.message);
      return answer;
    });
    const announced = (events.get(SUBJECTS.events(namespace, name)) ?? []).map((body) => JSON.parse(body));
    problems.push(...problemsOf(records, summary, announced).map((problem) => `${name}: ${problem}`));
    const submitted = /^run-\d+-x/.exec(name)?.[0];
    if (submitted && !("parent" in records[0]!.event))
      summaries.set(submitted, [...(summaries.get(submitted) ?? []), summary]);
  }

  for (const { name, sequence, outputs, mayAbort } of promised) {
    const [summary, ...others] = summaries.get(name) ?? [];
    if (!summary) problems.push(`${name}: message ${sequence} was acknowledged, and there is no run`);
    else if (others.length > 0) problems.push(`${name}: it ran ${others.length + 1} times`);
    else if (!(mayAbort && summary.phase === "Aborted") && !isDeepStrictEqual(summary.outputs, outputs))
      problems.push(`${name}: it has the wrong result: ${JSON.stringify(summary)}`);
  }

  const strays = [...pods.seen].filter(([uid]) => !loggedPods.has(uid));
  const freezes = strikes.filter(({ fault }) => fault.endsWith(" of the leader"));
  for (const [, { name, at }] of strays) {
    if (!freezes.some(({ from, to }) => from <= at && at <= to + WAKING_MS))
      problems.push(`pod ${name} is in no log, and no engine was frozen at ${new Date(at).toISOString()}`);
  }
  for (const { pool, holders } of pods.excesses) {
    const used = holders.reduce((sum, [uid, tokens]) => sum + (loggedPods.has(uid) ? tokens : 0), 0);
    const names = holders.map(([uid]) => pods.seen.get(uid)!.name);
    if (used > POOLS[pool].size) problems.push(`pool ${pool} had ${used} tokens in use: ${names.join(" ")}`);
  }
  return { problems, runs: logs.size, records: recordCount, strays: strays.length };
}

export function problemsOf(records: LogRecord[], summary: any, events: any[]): string[] {
  const problems: string[] = [];
  try {
    const replay = new Replay();
    problems.push(...records.flatMap((record) => replay.step(record).divergence ?? []));
    for (const [key, value] of Object.entries(JSON.parse(stringifyJson(replay.summary())))) {
      if (!isDeepStrictEqual(value, summary[key]))
        problems.push(`its ${key} is ${JSON.stringify(summary[key])}, and replays to ${JSON.stringify(value)}`);
    }
  } catch (error) {
    problems.push(`its log does not replay: ${String(error)}`);
  }
  if (!summary.settled) problems.push("it has not settled");
  if (records.some(({ n }, position) => n !== position)) problems.push("its log has a gap or a repeat");
  const outcomes = records.flatMap(({ path, event }) =>
    event.type === "succeeded" || event.type === "failed" ? `${path} ${"attempt" in event && event.attempt}` : [],
  );
  if (new Set(outcomes).size < outcomes.length) problems.push("an attempt has two outcomes");
  const finished = events.filter(({ type }) => type === "dev.sortie.run.finished");
  const finishes = [...new Set(finished.map(({ id, data }) => `${id} ${data.phase}`))];
  if (finishes.length !== 1 || !finishes[0]!.endsWith(summary.phase))
    problems.push(`it is ${summary.phase}, and was announced as [${finishes.join()}]`);
  return problems;
}
