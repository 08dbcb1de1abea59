import { describe, expect, test } from "vitest";
import { resourcePlugin, type ResourceState } from "../../src/plugins/resource/index.js";
import type { JsonObject } from "../../src/spec/json.js";
import { context, thrownBy } from "./support.js";

const JOB = { apiVersion: "batch/v1", kind: "Job" };
const conditions: ResourceState = {
  successWhen: 'object.status.conditions.exists(c, c.type == "Complete" && c.status == "True")',
  failureWhen: 'object.status.conditions.exists(c, c.type == "Failed" && c.status == "True")',
  outputs: { done: "object.status.succeeded + 1" },
};
const at = (second: number) => `2027-01-02T07:00:0${second}Z`;
const condition = (type: string, second: number, rest = {}) => ({
  type,
  status: "True",
  lastTransitionTime: at(second),
  ...rest,
});
const complete = { succeeded: 2, conditions: [condition("Complete", 5)] };
const judge = (status: unknown, state: Partial<ResourceState> = {}, metadata = {}) =>
  resourcePlugin.judge(JSON.parse(JSON.stringify({ ...JOB, metadata, status })), { ...conditions, ...state }, 0);

describe("building", () => {
  const run = { namespace: "team", name: "report", uid: "u1", labels: { owner: "user@org" } };
  const build = (manifest: JsonObject) =>
    resourcePlugin.build(context({ resource: { manifest, ...conditions }, labels: { a: "task" } }, { run }));

  test("the manifest gains labels, and loses a copied identity", () => {
    const metadata = {
      namespace: "team",
      uid: "old",
      resourceVersion: "7",
      labels: { a: "own", b: "own" },
      finalizers: ["x/y"],
    };
    const { resource, state } = build({ ...JOB, metadata, data: { any: [1] } });
    expect(state).toEqual(conditions);
    expect(resource).toEqual({
      ...JOB,
      data: { any: [1] },
      metadata: {
        labels: { a: "task", b: "own", owner: expect.stringMatching(/^user-org-/) },
        annotations: expect.any(Object),
        finalizers: ["x/y"],
      },
    });
  });

  test.each<[JsonObject, string]>([
    [{ ...JOB, metadata: { namespace: "other" } }, '"other"'],
    [{ kind: "Job" }, "apiVersion"],
    [{ apiVersion: "v1", kind: "Pod" }, "under `pod`"],
    [{ ...JOB, metadata: { labels: { version: 1 } } }, "labels.version"],
  ])("%j is refused", (manifest, words) => {
    expect(thrownBy(() => build(manifest))).toMatchObject({
      code: "InvalidResource",
      message: expect.stringContaining(words),
    });
  });
});

describe("judging", () => {
  test.each([undefined, {}, { conditions: [] }])("it runs while its status is %j", (status) => {
    expect(judge(status)).toEqual({ verdict: { phase: "running" }, active: true });
    expect(judge(status, { successWhen: 'object.status.conditions[0].type == "Done"' }).verdict.phase).toBe("running");
  });

  test("success gives the outputs", () => {
    expect(judge(complete)).toEqual({ verdict: { phase: "succeeded", outputs: { done: 3 } }, active: false });
  });

  test("a missing field does not hide the other side of an or", () => {
    expect(judge(complete, { successWhen: "object.status.ready || object.status.succeeded > 0" }).verdict.phase).toBe(
      "succeeded",
    );
  });

  test.each([
    [
      {
        conditions: [
          condition("Failed", 1, { reason: "BackoffLimitExceeded", message: "Too many" }),
          condition("Complete", 2, { message: "Later" }),
        ],
      },
      "BackoffLimitExceeded: Too many",
    ],
    [{ message: "Driver died", conditions: [condition("Created", 1, { message: "Made" })] }, "Driver died"],
    [
      {
        conditions: [
          condition("Ready", 2, { status: "False", message: "Last" }),
          condition("Created", 1, { message: "Made" }),
        ],
      },
      "Last",
    ],
    [{}, "1 > 0 is true"],
  ])("failure comes first, in the most telling words, case %#", (status, words) => {
    expect(judge(status, { failureWhen: "1 > 0" })).toEqual({
      verdict: {
        phase: "retryable-failure",
        code: "ResourceFailed",
        blame: "user",
        message: `The Job failed: ${words}`,
      },
      active: false,
    });
  });

  test.each([
    [{ successWhen: 'object.status.succeeded > "1"' }, "resource.successWhen"],
    [{ successWhen: "object.status.succeeded" }, "resource.successWhen must give true or false"],
    [{ failureWhen: "object.status ==" }, "resource.failureWhen"],
    [{ successWhen: 'object.status.succeeded > "No such key"' }, "resource.successWhen"],
    [{ outputs: { url: "object.status.url" } }, "resource.outputs.url"],
  ])("%j fails for good", (state, words) => {
    expect(judge(complete, state).verdict).toMatchObject({
      phase: "permanent-failure",
      message: expect.stringContaining(words),
    });
  });

  test("once deleted it is interrupted, and active until what it owns is gone", () => {
    const verdict = expect.objectContaining({ code: "Interrupted", blame: "system" });
    const deleted = (...finalizers: string[]) => ({ deletionTimestamp: at(1), finalizers });
    expect(judge({}, {}, deleted("sortie.dev/outcome", "foregroundDeletion"))).toEqual({ verdict, active: true });
    expect(judge({}, {}, deleted("sortie.dev/outcome"))).toEqual({ verdict, active: false });
  });

  test("an outcome stands only if it was not reached after the deletion", () => {
    expect(judge(complete, {}, { deletionTimestamp: at(5) }).verdict.phase).toBe("succeeded");
    expect(judge(complete, {}, { deletionTimestamp: at(4) }).verdict).toMatchObject({ code: "Interrupted" });
  });
});
