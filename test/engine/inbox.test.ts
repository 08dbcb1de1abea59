import { describe, expect } from "vitest";
import { LIMITS } from "../../src/spec/limits.js";
import { simulate, task } from "../support/world.js";

const running = { decide: () => ({ type: "run" }) as const };
const generated = task("unused", {}, { name: undefined, generateName: "job-" });
const rejected = (type: string, code: string, name?: string) => ({
  type: `dev.sortie.${type}.rejected`,
  data: { error: { code }, ...(name && { name }) },
});

describe("names", () => {
  simulate("the same document is the same run, live or settled, as YAML or JSON", running, async (world) => {
    const yaml = "kind: Task\nspec: {image: 'local/busybox:1'}\nmetadata: {name: job}\napiVersion: sortie.dev/v1";
    const first = await world.answerTo(world.publish("sortie.submit.default", task("job"), "first"));
    expect(first.data).toMatchObject({ name: "job", duplicate: false, sequence: 1, messageId: "first" });
    const duplicate = { type: "dev.sortie.run.accepted", data: { uid: first.data.uid, duplicate: true } };
    expect(await world.answerTo(world.submit(yaml))).toMatchObject(duplicate);
    world.finishPods();
    await world.settle();
    expect(await world.answerTo(world.submit(yaml))).toMatchObject(duplicate);
    expect(world.cluster.seen.total).toBe(1);
  });

  simulate("another document under a taken name is rejected", async (world) => {
    const other = task("job", { retries: 1 });
    world.submit(task("job"));
    expect(await world.answerTo(world.submit(other))).toMatchObject(rejected("run", "NameTaken"));
    await world.settle();
    expect(await world.answerTo(world.submit(other))).toMatchObject(rejected("run", "NameTaken"));
    expect((await world.run(task("team/job", { retries: 1 }))).phase).toBe("Succeeded");
  });

  simulate("each submission gets one generated name, however often it is delivered", async (world) => {
    world.faults = { lostAcks: 1 };
    const sequences = [world.submit(generated), world.submit(generated)];
    await world.advance(50);
    world.restart();
    await world.advance(50);
    expect(world.inbox.held.size).toBe(2);
    world.faults = {};
    await world.settle();
    const names = sequences.map((each) => `default/${world.witness.answers.get(each)!.data.name}`);
    expect([...world.witness.runs.keys()]).toEqual(names);
    expect([new Set(names).size, world.cluster.seen.total]).toEqual([2, 2]);
  });
});

describe("commands", () => {
  simulate("an abort right behind its submit finds the run, also while no engine is up", running, async (world) => {
    world.crash();
    world.submit(task("job"));
    const abort = world.control("job", { type: "abort" });
    world.start();
    expect(await world.answerTo(abort)).toMatchObject({ type: "dev.sortie.command.applied" });
    expect((await world.settled("job")).phase).toBe("Aborted");
  });

  simulate("an abort ahead of a submit does not reach it when it comes again", running, async (world) => {
    world.faults = { lostAcks: 1 };
    const abort = world.control("job", { type: "abort" });
    world.submit(task("job"));
    await world.advance(100);
    expect(await world.answerTo(abort)).toMatchObject(rejected("command", "NotFound"));
    expect(world.stateOf("job")).toBe("Started.Running");
    world.finishPods();
  });

  simulate("each is applied once, in order, though all come again", running, async (world) => {
    world.faults = { lostAcks: 1 };
    world.submit(task("job", { array: { size: 3 } }));
    for (const command of [{ type: "pause" }, { type: "scale", parallelism: 2 }, { type: "resume" }])
      world.control("job", command);
    await world.advance(100);
    world.restart();
    await world.advance(100);
    const answered = world.records("job").filter((record) => record.origin);
    expect(answered.map(({ event }) => event.type)).toEqual(["accepted", "paused", "scaled", "resumed"]);
    world.finishPods();
  });

  simulate("one that does not apply is rejected, with the reason", running, async (world) => {
    const answer = (command: object) => world.answerTo(world.control("job", command));
    world.submit(task("job"));
    expect(await answer({ type: "abort", uid: "another" })).toMatchObject(rejected("command", "NotFound"));
    expect(await answer({ type: "scale", parallelism: 2 })).toMatchObject(rejected("command", "NotApplicable"));
    expect(await answer({ type: "explode" })).toMatchObject(rejected("command", "InvalidCommand", "job"));
    world.finishPods();
    await world.settle();
    expect(await answer({ type: "abort" })).toMatchObject(rejected("command", "NotApplicable"));
    expect((await world.get("job")).phase).toBe("Succeeded");
  });
});

describe("bad input is answered, and blocks nothing", () => {
  const cases: [string, string, object | string, ReturnType<typeof rejected>][] = [
    ["no bytes", "submit.default", "", rejected("run", "InvalidDocument", "_")],
    ["bytes that are no text", "submit.default", Uint8Array.of(0xff, 0xfe, 0), rejected("run", "InvalidDocument", "_")],
    ["broken YAML", "submit.default", "{ a: [", rejected("run", "InvalidDocument", "_")],
    ["deep nesting", "submit.default", "[".repeat(100_000), rejected("run", "InvalidDocument", "_")],
    ["an unknown field", "submit.default", task("job", { retrys: 1 }), rejected("run", "InvalidDocument", "job")],
    ["a name that is no label", "submit.default", task("campaña"), rejected("run", "InvalidDocument", "_")],
    ["another namespace", "submit.default", task("team/job"), rejected("run", "Forbidden", "job")],
    ["a namespace that is not listed", "submit.team", task("team/job"), rejected("run", "Forbidden", "job")],
    ["a namespace that is no label", "submit.Team", task("job"), rejected("run", "InvalidDocument", "_")],
    ["a subject that is too long", "submit.default.job", task("job"), rejected("run", "InvalidDocument", "_")],
    ["a command for no run", "control.default", { type: "abort" }, rejected("command", "InvalidCommand", "_")],
    ["a command for every run", "control.default.*", { type: "abort" }, rejected("command", "InvalidCommand", "_")],
    ["a command that is no object", "control.default.job", "abort", rejected("command", "InvalidCommand", "job")],
  ];
  for (const [name, subject, body, answer] of cases) {
    simulate(name, { config: { namespaces: ["default"] } }, async (world) => {
      const bad = world.publish(`sortie.${subject}`, body);
      expect((await world.run(task("job"))).phase).toBe("Succeeded");
      expect(await world.answerTo(bad)).toMatchObject(answer);
    });
  }
});

describe("sizes", () => {
  const ofSize = (bytes: number) => {
    const padded = (padding: string) => task("job", { args: [padding] });
    return padded("x".repeat(bytes - JSON.stringify(padded("")).length));
  };

  simulate("a document at the limit runs, and one past it is rejected", async (world) => {
    const answer = await world.answerTo(world.submit(ofSize(LIMITS.documentBytes + 1)));
    expect(answer).toMatchObject(rejected("run", "InvalidDocument"));
    expect((await world.run(ofSize(LIMITS.documentBytes))).phase).toBe("Succeeded");
  });

  const defaults = { env: { LARGE: "x".repeat(600_000) } };
  simulate("one that the defaults push past the log's limit is rejected", { config: { defaults } }, async (world) => {
    const answer = await world.answerTo(world.submit(ofSize(LIMITS.documentBytes)));
    expect(answer.data.error.message).toContain("too large for the log");
  });

  for (const dataStore of [false, true]) {
    simulate(
      `outputs larger than a message are stored ${dataStore ? "in the data store" : "in NATS"}`,
      { dataStore },
      async (world) => {
        const text = "x".repeat(dataStore ? 40_000 : 4000);
        const size = dataStore ? 30 : 300;
        world.cluster.decide = () => ({ type: "succeed", message: JSON.stringify({ text }) });
        const summary = await world.run(task("job", { array: { size } }));
        expect(summary.storedOutputs).toMatchObject({ store: dataStore ? "data" : "nats" });
        expect(JSON.parse(await world.download("outputs", summary))).toEqual({ text: Array(size).fill(text) });
      },
    );
  }

  simulate("the summary of two hundred long failures fits in a message", async (world) => {
    const message = "\u{1F4A5}".repeat(50_000);
    world.cluster.decide = (pod) => ({ type: world.ownerOf(pod).attempt < 100 ? "reject" : "fail", message });
    const summary = await world.run(task("job", { retries: 100, systemRetries: 100, backoff: { initial: "0s" } }));
    expect([summary.phase, summary.attempts!.length]).toEqual(["Failed", 201]);
  });
});
