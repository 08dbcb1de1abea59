import { execFileSync } from "node:child_process";
import { expect, test, vi } from "vitest";
import v1 from "../../examples/plugin/poll-v1.js";
import v2 from "../../examples/plugin/poll-v2.js";
import { expandVariables } from "../../src/spec/expansion.js";
import type { Pod } from "../../src/spec/kubernetes.js";
import { context, fixture, thrownBy } from "./support.js";

vi.mock("sortie/plugin", () => import("../../src/plugins/index.js"));

test.each([
  [v1, "echo '$$ $(NAME)'", "$$ $(NAME)\n"],
  [v2, ["echo '$$'", "echo '$(NAME)'"], "$$\n$(NAME)\n"],
])("the pod runs its conditions as they were written, case %#", (plugin, until, printed) => {
  const { spec } = plugin.build(context({ with: { until } })).resource as Pod;
  const [program, ...args] = spec.containers[0]!.command!.map((word) =>
    expandVariables(word, new Map([["NAME", "x"]])),
  );
  expect(execFileSync(program!, args, { encoding: "utf8" })).toBe(printed);
});

test.each([v1, v2])("version $stateVersion refuses a task with no condition", (plugin) => {
  expect(thrownBy(() => plugin.build(context({})))).toMatchObject({ code: "InvalidPoll" });
});

test("version 2 finishes what version 1 started", () => {
  const { state } = v1.build(context({ with: { until: "true" } }));
  const { pod, now } = fixture("success");
  expect(v1.judge(pod, state, now).verdict).toEqual({ phase: "succeeded", outputs: { met: "true" } });
  expect(v2.judge(pod, v2.migrations[1](state), now).verdict).toEqual({
    phase: "succeeded",
    outputs: { met: ["true"] },
  });
});
