import { availableParallelism } from "node:os";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";
import { whyNoCluster } from "./test/support/cluster.js";

// The servers are Go programs. Collecting their garbage less often leaves more of the CPU to the tests.
process.env.GOGC ??= "400";

const timeouts = { testTimeout: 180_000, hookTimeout: 240_000 };

/** These start no server, so they can share a worker, with its modules loaded and its code warm. */
const IN_MEMORY = "test/{engine,kubectl,machines,pipeline,schedule,simulation,spec,watcher,workflow}/**/*.test.ts";

/** In CI the suite stays in, so that its set-up fails with the reason. */
function clusterSuite(name: "apiserver" | "kubelet"): TestProjectInlineConfiguration[] {
  const reason = process.env.CI === "true" ? undefined : whyNoCluster({ node: name === "kubelet" });
  if (reason !== undefined) {
    console.warn(`Leaving out the ${name} suite (test/${name}): ${reason}.`);
    return [];
  }
  const include = [`test/${name}/**/*.test.ts`];
  return [{ test: { name, include, globalSetup: "test/support/global-setup.ts", ...timeouts } }];
}

export default defineConfig({
  test: {
    // Much of the time is spent waiting for real servers, so even two cores take two files at once.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: [
      {
        test: {
          name: "memory",
          include: [IN_MEMORY],
          isolate: false,
          unstubEnvs: true,
          restoreMocks: true,
          ...timeouts,
        },
      },
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: [IN_MEMORY, "test/{apiserver,kubelet}/**"],
          ...timeouts,
        },
      },
      ...clusterSuite("apiserver"),
      ...clusterSuite("kubelet"),
    ],
  },
});
