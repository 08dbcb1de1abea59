import { expect } from "vitest";
import { nameFor, ownerOf, pipelineOf } from "../../../src/actors/effects/identity.js";
import { readExport, Replay } from "../../../src/actors/replay/index.js";
import { POD } from "../../../src/spec/kubernetes.js";
import type { World } from "../world.js";
import type { LoggedRun } from "./witness.js";

/** Two sweeps. */
const STRAYS_GO_MS = 130_000;

/** Ends the faults, lets everything settle, and holds the world to the engine's invariants. */
export async function check(world: World) {
  const { witness, cluster, excused } = world;
  world.faults = {};
  world.intercept = undefined;
  for (const replica of world.replicas) {
    replica.thaw();
    replica.reconnect();
  }
  if (!world.replicas.some((each) => each.isAlive)) world.start();
  await world.settle();

  const isEmpty = () => leftOver(world).length === 0 && witness.answers.size === world.inbox.lastSequence;
  await world.clock.runUntil(isEmpty, world.now + STRAYS_GO_MS);
  expect(leftOver(world), "what is left").toEqual([]);
  expect(witness.answers.size, "messages answered").toBe(world.inbox.lastSequence);
  expect(witness.violations).toEqual([]);
  expect(world.takeErrors(), "errors logged").toEqual([]);
  const repeated = cluster.seen.repeated().filter((key) => !excused.has(key));
  expect(repeated, "attempts with two pods").toEqual([]);

  const finishes = new Map<string, unknown[]>();
  for (const { type, data } of world.events) {
    if (type === "dev.sortie.run.finished") finishes.set(data.uid, [...(finishes.get(data.uid) ?? []), data.phase]);
  }
  for (const [key, run] of witness.runs) if (!excused.has(key)) await checkRun(world, run, finishes.get(run.uid));
}

async function checkRun(world: World, { namespace, name }: LoggedRun, finishes: unknown) {
  const summary = await world.queries.get({ namespace, name });
  const { records, damage } = readExport(await world.download("export", { namespace, name }));
  const replay = new Replay();
  const divergences = records.flatMap((record) => replay.step(record).divergence ?? []);
  expect([...damage, ...divergences], `the replay of ${name}`).toEqual([]);
  expect(replay.summary(), `the replay of ${name}`).toEqual(summary);
  expect(finishes, `run.finished of ${name}`).toEqual([summary.phase]);
}

/** Resources, tokens and places on the roster. */
function leftOver({ cluster, witness, journal, excused }: World): string[] {
  const excusedUids = new Set([...excused].map((key) => witness.runs.get(key)?.uid));
  const known = new Set([...witness.runs.values()].map((run) => run.uid));
  const kinds = new Map([["v1 Pod", POD], ...witness.kinds]);
  const resources = [...kinds.values()]
    .flatMap((kind) => cluster.all(kind))
    .filter((resource) => {
      const owner = ownerOf(resource, witness.installation) ?? pipelineOf(resource, witness.installation);
      return owner && known.has(owner.uid) && !excusedUids.has(owner.uid) && nameFor(owner) === resource.metadata.name;
    })
    .map(({ kind, metadata }) => `${kind} ${metadata.name}, with finalizers [${metadata.finalizers?.join()}]`);
  const held = [...journal.logs.keys()]
    .filter((log) => log === "roster" || log === "reservations" || log.startsWith("pool."))
    .flatMap((log) => {
      const keys = new Set<string>();
      for (const { body } of journal.logs.get(log)!) {
        for (const [key, value] of JSON.parse(body).changes) keys[value === undefined ? "delete" : "add"](key);
      }
      return [...keys]
        .filter((key) => key !== "size" && !excused.has(key) && !excusedUids.has(key.split("/")[0]))
        .map((key) => `${log} ${key}`);
    });
  return [...resources, ...held];
}
