import type { TestProject } from "vitest/node";
import { startCluster } from "./cluster.js";

/** Vitest calls this only for a project that has a file to run. */
export default async function startSharedCluster(project: TestProject) {
  const cluster = await startCluster({ node: project.name === "kubelet" });
  project.config.env = { ...project.config.env, SORTIE_TEST_CLUSTER: cluster.directory };
  return () => cluster.stop();
}
