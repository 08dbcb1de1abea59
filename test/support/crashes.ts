import { jetstream } from "@nats-io/jetstream";
import * as fc from "fast-check";
import { connect } from "@nats-io/transport-node";
import type { TestContext } from "vitest";
import { eventually, LONG, taskOf } from "./engine.js";

export const SEED = Number(process.env.SORTIE_TEST_SEED ?? 1);
export const IN_FLIGHT = 200;
/** How many tasks end, and how many others are submitted, just before each crash. */
export const WAVE = 30;

const VICTIMS = ["the engine", "nats-server", "both"] as const;
export type Victim = (typeof VICTIMS)[number];

/** Every victim in a seeded order, each with a pause that puts its crash somewhere inside a wave. */
export async function crashPlan(): Promise<{ victim: Victim; pauseMs: number }[]> {
  const all = Array.from({ length: LONG ? 10 : 1 }, () => VICTIMS).flat();
  const [victims] = await fc.sample(fc.shuffledSubarray(all, { minLength: all.length }), { seed: SEED, numRuns: 1 });
  const pauses = await fc.sample(fc.noBias(fc.nat(300)), { seed: SEED, numRuns: all.length });
  return victims!.map((victim, round) => ({ victim, pauseMs: pauses[round]! }));
}

/** A plain NATS client that submits tasks as a careful producer does: again and again, until JetStream acknowledges. */
export async function producer({ onTestFinished }: TestContext, natsUrl: string, namespace: string, spec: object) {
  const { username: token, host } = new URL(natsUrl);
  const nats = await connect({ servers: host, token, maxReconnectAttempts: -1, reconnectTimeWait: 100 });
  onTestFinished(() => nats.close());
  const stream = jetstream(nats, { timeout: 2000 });
  const publish = (name: string) =>
    eventually(() => stream.publish(`sortie.submit.${namespace}`, JSON.stringify(taskOf(spec, { name }))));

  const names: string[] = [];
  const submit = async (count: number) => {
    const fresh = Array.from({ length: count }, (_, offset) => `task-${names.length + offset}`);
    names.push(...fresh);
    await Promise.all(fresh.map(publish));
  };
  return { names, submit };
}
