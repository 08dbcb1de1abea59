import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { RECOVERS_ANNOTATION } from "../../src/spec/document.js";
import type { Pod } from "../../src/spec/kubernetes.js";
import { isStanding, type Summary } from "../../src/spec/summary.js";
import { envOf, hasEnded } from "../support/fates.js";
import { World } from "../support/world.js";
import { Random } from "../support/world/random.js";
import { faultsOf, Misfortunes } from "./misfortunes.js";
import { CONFIG, definitionOf, fateOf, POOL_SIZE, workOf, type Work } from "./workload.js";

const STEPS = 10;

interface Submission extends Work {
  name: string;
  document: object;
  sequence: number;
  /** It came before what it needs, and so must or may be refused. */
  mayBeRefused?: boolean;
  isAborted?: boolean;
}

/** One seed's world, with its users and its misfortunes. */
export class Scenario {
  readonly world: World;
  private readonly random: Random;
  private readonly misfortunes: Misfortunes;
  private readonly submissions: Submission[] = [];
  /** Runs are removed within seconds of settling. */
  private readonly isForgetful: boolean;
  private isDefined = false;

  constructor(seed: number) {
    const random = (this.random = new Random(`scenario ${seed}`));
    this.isForgetful = random.chance(0.15);
    const config = this.isForgetful ? { ...CONFIG, retention: "2s" } : CONFIG;
    const world = new World({ seed, config, faults: faultsOf(random), dataStore: random.chance(0.3) });
    this.world = world;
    this.misfortunes = new Misfortunes(world, random.pick([1, 2, 2, 3]));
    world.cluster.decide = (pod) => fateOf(pod, world);
    world.cluster.intercept = ({ method }, proceed) => {
      const result = proceed();
      if (method === "create") this.checkRunningPods();
      return result;
    };
  }

  /** Throws where an invariant is broken. Gives a digest of every commit, which is the same for the same seed. */
  async play(): Promise<string> {
    const { world, random, misfortunes } = this;
    const moves = [
      () => this.submit(),
      () => this.submit(),
      () => this.command(),
      () => this.recover(),
      // Once a run has been removed, its document rightly starts another.
      () => this.isForgetful || world.submit(random.pick(this.submissions).document),
      () => this.define(),
      () => misfortunes.lightFuse(),
      () => misfortunes.lightFuse(),
      () => misfortunes.strikeLeader(),
      () => misfortunes.upsetCluster(),
    ];
    if (random.chance(0.8)) this.define();
    if (random.chance(0.5)) misfortunes.lightFuse();
    this.submit();
    for (let step = 0; step < STEPS; step++) {
      await world.advance(random.between(0, random.pick([0, 30, 300, 2000])));
      random.pick(moves)();
      assert.deepEqual(world.witness.violations, []);
    }
    this.letAllEnd();
    await world.settle("10m");
    await misfortunes.end();
    if (this.isForgetful) await world.until(() => world.witness.runs.size === 0, "10m");
    await world.check();
    for (const submission of this.submissions) this.checkResult(submission);
    return createHash("sha256")
      .update(JSON.stringify([...world.journal.logs]))
      .digest("hex");
  }

  private define() {
    this.world.submit(definitionOf(this.random));
    this.isDefined = true;
  }

  private submit(work = workOf(this.random), annotations?: object) {
    const name = `run-${this.submissions.length}`;
    const document = { apiVersion: "sortie.dev/v1", kind: work.kind, metadata: { name, annotations }, spec: work.spec };
    const mayBeRefused = annotations !== undefined || !this.isDefined;
    this.submissions.push({ ...work, name, document, mayBeRefused, sequence: this.world.submit(document) });
  }

  /** Whether or not it has finished. */
  private recover() {
    const { world, random, submissions } = this;
    const failing = submissions.filter(({ isDoomed, isAborted }) => isDoomed || isAborted);
    const earlier = random.pick(failing.length > 0 ? failing : submissions);
    const uid = world.witness.runs.get(`default/${earlier.name}`)?.uid;
    if (!uid || isStanding(earlier)) return;
    const spec = JSON.parse(JSON.stringify(earlier.spec).replace('"DOOMED":"yes"', '"DOOMED":"no"'));
    const { kind, outputs, gates } = earlier;
    this.submit({ kind, spec, outputs, gates }, { [RECOVERS_ANNOTATION]: `${earlier.name}/${uid}` });
  }

  private command() {
    const { world, random } = this;
    const target = random.pick(this.submissions);
    const commands = [
      { type: "abort", force: random.chance(0.3) },
      { type: "pause" },
      { type: "resume" },
      { type: "scale", parallelism: random.between(1, 3) },
      { type: "signal", node: target.gates?.[0] ?? "n0", approve: true },
    ];
    const command = random.pick(commands);
    target.isAborted ||= command.type === "abort";
    world.control(target.name, command);
  }

  private letAllEnd() {
    const { world } = this;
    for (const { name, kind, gates = [] } of this.submissions) {
      world.control(name, { type: isStanding({ kind }) ? "delete" : "resume" });
      for (const node of gates) world.control(name, { type: "signal", node, approve: true });
    }
  }

  /** It goes by the pods in the cluster, and not by anything that the engine says. */
  private checkRunningPods() {
    const { cluster, witness } = this.world;
    // A pod that was deleted before it had a node never runs.
    const mayRun = (pod: Pod) => !hasEnded(pod) && !(pod.metadata.deletionTimestamp && !pod.spec.nodeName);
    const pods = cluster.pods().filter(mayRun);
    const tokens = pods.reduce((sum, pod) => sum + Number(envOf(pod, "TOKENS")), 0);
    if (tokens > POOL_SIZE) witness.violations.push(`the pods hold ${tokens} tokens of a pool of ${POOL_SIZE}`);
    if (pods.filter((pod) => envOf(pod, "SERIAL")).length > 1)
      witness.violations.push("two pods run for one serialized cache key");
    const executions = pods.map((pod) => (({ uid, path }) => `${uid} ${path}`)(this.world.ownerOf(pod)));
    if (new Set(executions).size < pods.length) witness.violations.push("two attempts of one task overlap");
  }

  private checkResult({ name, kind, sequence, outputs, isDoomed, isAborted, mayBeRefused }: Submission) {
    const { world } = this;
    const { error, uid } = world.witness.answers.get(sequence)!.data as { error?: { message: string }; uid?: string };
    if (error) return assert.ok(mayBeRefused, `${name} was refused: ${error.message}`);
    const finishes = world.events.filter(({ type, data }) => type === "dev.sortie.run.finished" && data.uid === uid);
    assert.equal(finishes.length, 1, `${name} was accepted, and finished ${finishes.length} times`);
    if (isStanding({ kind })) return;
    const summary = finishes[0]!.data as Summary;
    if (isAborted && summary.phase === "Aborted") return;
    const { phase, failure } = summary;
    assert.equal(phase, isDoomed ? "Failed" : "Succeeded", `${name} is ${phase}: ${JSON.stringify(failure)}`);
    if (!isDoomed) assert.deepEqual(JSON.parse(JSON.stringify(summary.outputs)), outputs);
  }
}
