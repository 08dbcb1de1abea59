import { expect } from "vitest";
import { simulate, task } from "../support/world.js";

const running = (name: string, apiVersion: string, kind: string) =>
  task(name, { resource: { manifest: { apiVersion, kind }, successWhen: "true" } });

simulate("by default, resource creates a Job and nothing else", async (world) => {
  expect((await world.run(running("job", "batch/v1", "Job"))).phase).toBe("Succeeded");
  expect((await world.run(running("rights", "rbac.authorization.k8s.io/v1", "RoleBinding"))).failure).toMatchObject({
    code: "NotAllowed",
    message: expect.stringMatching(/only a Job; have \{ group: rbac.authorization.k8s.io, kind: RoleBinding \} added/),
  });
  expect((await world.run(running("namesake", "batch.volcano.sh/v1alpha1", "Job"))).failure?.code).toBe("NotAllowed");
  expect(world.cluster.calls.create).toBe(1);
});

simulate(
  "a list of kinds replaces the default",
  { config: { resourceKinds: [{ kind: "Service" }] } },
  async (world) => {
    expect((await world.run(running("core", "v1", "Service"))).phase).toBe("Succeeded");
    expect((await world.run(running("job", "batch/v1", "Job"))).failure?.code).toBe("NotAllowed");
  },
);
