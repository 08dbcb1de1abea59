import { setTimeout as delay } from "node:timers/promises";
import { jetstream } from "@nats-io/jetstream";
import type { NatsConnection } from "@nats-io/transport-node";
import { publishWithId } from "../../src/adapters/nats/deduplicated.js";
import type { Pod } from "../../src/spec/kubernetes.js";
import { BUSYBOX } from "../support/cluster.js";
import { envOf, type Fate } from "../support/fates.js";
import { Random } from "../support/world/random.js";
import { persist } from "./processes.js";

export const POOLS = { narrow: { size: 4 }, wide: { size: 12 } };

/** What JetStream acknowledged, and what must come of it. */
export interface Promised {
  /** Its name, or the start of its generated one. */
  name: string;
  sequence: number;
  outputs: object;
  mayAbort: boolean;
}

/** A task whose output is `value`. */
function echo(value: unknown, pool?: keyof typeof POOLS, tokens = 1) {
  const env = { VALUE: String(value), ...(pool && { POOL: pool, TOKENS: String(tokens) }) };
  return { image: BUSYBOX, env, retries: 2, systemRetries: 9, pool: pool && { name: pool, tokens } };
}

/** The first two attempts may go wrong, which no task's budget notices. */
export function fateOf(pod: Pod, seed: number): Fate {
  const attempt = Number(envOf(pod, "SORTIE_ATTEMPT"));
  const random = new Random(`${seed} ${envOf(pod, "VALUE")} ${attempt}`);
  const message = `{"value": ${envOf(pod, "VALUE")}}`;
  const end: Fate =
    attempt < 2 && random.chance(0.1)
      ? { type: random.pick(["fail", "preempt"] as const) }
      : { type: "succeed", message };
  return random.chance(0.3) ? end : { type: "run", next: delay(random.between(100, 3000), end) };
}

function workOf(n: number, random: Random): { kind: string; spec: object; outputs: object; gate?: string } {
  const size = random.between(2, 8);
  const array = { ...echo(`\${{ index + ${n} }}`, "wide"), array: { size, parallelism: 4 } };
  const values = Array.from({ length: size }, (_, index) => index + n);
  const choice = random.fraction();
  if (choice < 0.3) return { kind: "Task", spec: echo(n), outputs: { value: n } };
  if (choice < 0.6) return { kind: "Task", spec: echo(n, "narrow", random.between(1, 2)), outputs: { value: n } };
  if (choice < 0.8) return { kind: "Task", spec: array, outputs: { value: values } };
  const shared = Math.floor(n / 20);
  const nodes = {
    first: { task: { ...echo(shared), cache: { version: "1", serialize: true } } },
    fan: { after: ["first"], task: array },
    nap: { gate: { sleep: "1s" } },
    ask: { after: ["nap"], gate: { approve: "Go on?" } },
    child: { after: ["ask"], ref: "echo", childRun: true, inputs: { value: n } },
  };
  const outputs = Object.fromEntries(["first", "fan", "child"].map((id) => [id, `\${{ nodes.${id}.outputs.value }}`]));
  return { kind: "Workflow", spec: { nodes, outputs }, outputs: { first: shared, fan: values, child: n }, gate: "ask" };
}

/** Submits as a careful producer does: again and again, under one message id, until JetStream acknowledges. */
export async function submitUntil(
  end: number,
  nats: NatsConnection,
  namespace: string,
  random: Random,
  everyMs: number,
) {
  const jetStream = jetstream(nats, { timeout: 3000 });
  const promised: Promised[] = [];
  const publish = (subject: string, body: object, msgID: string) =>
    persist(() => publishWithId({ jetStream }, subject, Buffer.from(JSON.stringify(body)), msgID));
  const submit = (kind: string, metadata: object, spec: object, id: string) =>
    publish(`sortie.submit.${namespace}`, { apiVersion: "sortie.dev/v1", kind, metadata, spec }, id);

  async function one(n: number) {
    const { kind, spec, outputs, gate } = workOf(n, random);
    const [mayAbort, isGenerated, pauseMs] = [random.chance(0.05), random.chance(0.5), random.between(0, 3000)];
    const name = `run-${n}-x`;
    const metadata = isGenerated && !gate && !mayAbort ? { generateName: name } : { name };
    const sequence = await submit(kind, metadata, spec, name);
    promised.push({ name, sequence, outputs, mayAbort });
    await delay(pauseMs);
    const control = `sortie.control.${namespace}.${name}`;
    if (mayAbort) await publish(control, { type: "abort" }, `${name} abort`);
    if (gate) await publish(control, { type: "signal", node: gate, approve: true }, `${name} signal`);
  }

  await submit("Definition", { name: "echo" }, { task: echo("${{ inputs.value }}"), inputs: { value: 0 } }, "echo");
  const all = [];
  for (let n = 0; Date.now() < end; n++, await delay(everyMs)) all.push(one(n));
  await Promise.all(all);
  return promised;
}
