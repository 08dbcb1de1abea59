import { expect } from "vitest";
import { simulate, type World } from "../support/world.js";
import { obey, phases, step, workflow } from "./support.js";

const signal = async (world: World, node: string, fields: object) =>
  (await world.answerTo(world.control("w", { type: "signal", node, ...fields }))).data;

const release = {
  build: step({ TAKES: "1m" }),
  ok: { after: ["build"], gate: { approve: "Ship it?", timeout: "10m" } },
  deploy: step({}, { after: ["ok"] }),
};

simulate("a sleep needs no pod, and keeps its time across a restart", async (world) => {
  const began = world.now;
  world.submit(workflow("w", { nodes: { nap: { gate: { sleep: "10m" } } } }));
  await world.advance("6m");
  world.restart();
  const { finishedAt } = await world.settled("w");
  expect(Math.round((Date.parse(finishedAt!) - began) / 1000)).toBe(600);
  expect(world.cluster.calls.create).toBe(0);
});

simulate("an approval is waited for visibly, and the log keeps who gave it", async (world) => {
  obey(world);
  world.submit(workflow("w", { nodes: release, outputs: "${{ nodes.ok.outputs }}" }));
  await world.reach("w", "Started.WaitingForSignal", "ok");
  expect((await world.get("w")).waiting).toMatchObject({
    reason: "Approval",
    node: "ok",
    message: "node ok: Ship it?",
  });
  await signal(world, "ok", { approve: true, by: "on-call", reason: "looks right" });
  expect((await world.settled("w")).outputs).toEqual({ approved: true, by: "on-call", reason: "looks right" });
  expect(world.eventsOf("w")).toContain("node.waiting");
});

simulate("an early signal is kept, also across a restart, and only the first counts", async (world) => {
  obey(world);
  world.submit(workflow("w", { nodes: release }));
  expect((await signal(world, "ok", { approve: true })).error).toBeUndefined();
  expect((await signal(world, "ok", { approve: false })).error.message).toBe('"ok" has had its signal');
  world.restart();
  expect(phases(await world.settled("w")).deploy).toBe("Succeeded");
});

simulate("a rejection fails the gate, and what depends on it never runs", async (world) => {
  const pods = obey(world);
  world.submit(workflow("w", { nodes: release }));
  await signal(world, "ok", { approve: false, by: "qa", reason: "too slow" });
  expect((await world.settled("w")).failure).toMatchObject({
    code: "Rejected",
    node: "ok",
    message: "it was rejected by qa (unverified): too slow",
  });
  expect(pods.paths()).toEqual(["build"]);
});

simulate("a gate that nobody opens times out", async (world) => {
  obey(world);
  expect((await world.run(workflow("w", { nodes: release }))).failure).toMatchObject({
    code: "GateTimeout",
    node: "ok",
  });
});

simulate("a signal that cannot apply is refused, and the gate stays open", async (world) => {
  obey(world);
  const inner = {
    nodes: { rate: { gate: { value: "float" } } },
    outputs: { rate: "${{ nodes.rate.outputs.value / 2.0 }}" },
  };
  const nodes = {
    each: { array: { size: 1 }, workflow: inner },
    nap: { gate: { sleep: "5m" } },
    off: { when: false, gate: { approve: "" } },
  };
  world.submit(workflow("w", { nodes, outputs: "${{ nodes.each.outputs }}" }));
  await world.reach("w", "Started.WaitingForSignal", "each/0/rate");
  for (const [node, fields, message] of [
    ["each/0/rate", { value: "high" }, 'its value must be a number, not the text "high"'],
    ["each/0/rate", { approve: true }, "waits for a value of type float"],
    ["each/0/rat", { value: 1 }, 'did you mean "rate"?'],
    ["each/1/rate", { value: 1 }, "not the index of a shard"],
    ["nap", { approve: true }, "is not a gate that waits for a signal"],
    ["off", { approve: true }, "was skipped"],
    ["each/0/rate", {}, "needs one of approve or value"],
    ["each/0/rate", { value: "x".repeat(40_000) }, "at most 32 KiB"],
  ] as const) {
    expect((await signal(world, node, fields)).error.message).toContain(message);
  }
  await signal(world, "each/0/rate", { value: 3 });
  expect((await world.settled("w")).outputs).toEqual({ rate: [1.5] });
});

simulate("a gate with `fail` fails the workflow with its message, and takes no signal", async (world) => {
  const spec = (rows: number) => ({
    inputs: { rows },
    nodes: {
      nap: { gate: { sleep: "1m" } },
      guard: { after: ["nap"], when: "${{ inputs.rows < 5 }}", gate: { fail: "only ${{ inputs.rows }} rows" } },
    },
  });
  world.submit(workflow("w", spec(3)));
  world.submit(workflow("enough", spec(5)));
  expect(await signal(world, "guard", { approve: true })).toMatchObject({ error: { code: "NotApplicable" } });
  expect((await world.settled("w")).failure).toMatchObject({
    code: "GateFailed",
    message: "only 3 rows",
    node: "guard",
  });
  expect((await world.settled("enough")).phase).toBe("Succeeded");
});
