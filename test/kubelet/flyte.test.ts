import { mkdirSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { Project, runArguments } from "../flyte/support.js";
import { sharedCluster } from "../support/cluster.js";
import { LONG, startTestEngine, Workspace, type TestEngine } from "../support/engine.js";
import { flytekitImageArchive } from "../support/flytekit-image.js";
import { hasFlytekit, recorded } from "../support/flytekit.js";
import { HELPER_IMAGE, helperImageArchive } from "../support/helper-image.js";
import { hasS3, startS3, type TestS3 } from "../support/s3.js";

vi.setConfig({ maxConcurrency: 3, testTimeout: 900_000, hookTimeout: 900_000 });

const canRun = LONG && (await hasFlytekit());
const kinds = canRun && (await hasS3()) ? ["directory", "s3"] : ["directory"];

describe.runIf(canRun)("flytekit in its image", () => {
  const cluster = sharedCluster();
  let project: Project;
  let s3: TestS3 | undefined;

  beforeAll(async () => {
    project = new Project();
    mkdirSync(project.path("image"));
    // Without `flows`, which comes only in its --fast package.
    await cluster.importImage(await flytekitImageArchive(project.path("image"), ["guide", "special"]));
    if (!kinds.includes("s3")) return;
    await cluster.importImage(await helperImageArchive());
    s3 = await startS3();
  });
  afterAll(async () => {
    await s3?.stop();
    await project.remove();
  });

  describe.each(kinds)("with the %s store", (kind) => {
    let engine: TestEngine;
    let space: Workspace;

    beforeAll(async () => {
      const path = project.path("store");
      const stores = {
        directory: { directory: { path, volume: { hostPath: { path } } } },
        s3: { s3: { ...s3?.config, podSecret: "s3" } },
      };
      const config = {
        store: stores[kind as "s3"] as any,
        helperImage: HELPER_IMAGE,
        defaults: { podTemplate: "host" },
      };
      engine = await startTestEngine({ kubeconfig: cluster.kubeconfig, child: true, config, env: s3?.env });
      space = await Workspace.on(engine);
      const secret = (name: string, stringData?: object) =>
        space.api.post(`${space.path}/secrets`, { metadata: { name }, stringData });
      await Promise.all([secret("s3", s3?.env), secret("db", { user: "ada", Password: "hunter2" })]);
      // The host's network is how a helper reaches the S3 server on loopback. No registry is ever asked for an image.
      const spec = {
        hostNetwork: kind === "s3",
        containers: [{ name: "default", image: "unused", imagePullPolicy: "Never" }],
      };
      await space.api.post(`${space.path}/podtemplates`, { metadata: { name: "host" }, template: { spec } });
    });
    afterAll(() => engine.stop());

    const fast = recorded("flows-fast.tgz");
    test.concurrent.for<[string, object, object, string?]>([
      ["guide.data_types.word_count", { texts: "data/texts" }, { o0: "2 files: ['a.txt', 'b.txt'] [9, 2] 9" }],
      [
        "special.engine.container",
        { text: "data/texts/deep/b.txt", word: "$(HOME)" },
        { o0: 16, o1: "THE END\n", o2: "$(HOME)" },
      ],
      ["special.engine.secret", {}, { o0: "ada:hunter2" }],
      ["special.engine.checkpointed", { steps: 2 }, { o0: [2, 2] }],
      ["flows.control.dynamic_sum", { n: 1 }, { o0: 4 }, fast],
    ])("%s gives its result", async ([workflow, inputs, outputs, file]) => {
      const result = await project.result([...runArguments(workflow, inputs, file), "-n", space.namespace], {
        env: { SORTIE_NATS_URL: engine.nats.url },
      });
      expect(result, result.stderr).toMatchObject({ code: 0, outputs });
    });
  });
});
