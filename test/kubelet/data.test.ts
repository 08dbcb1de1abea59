import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { scratchDirectory } from "../store/support.js";
import { sharedCluster } from "../support/cluster.js";
import { eventually, LONG, shell, startTestEngine, Workspace } from "../support/engine.js";
import type { EngineSetup, TestEngine } from "../support/engine.js";
import { HELPER_IMAGE, helperImageArchive } from "../support/helper-image.js";
import { hasS3, startS3, type TestS3 } from "../support/s3.js";

vi.setConfig({ maxConcurrency: 20, testTimeout: LONG ? 1_200_000 : 180_000 });

const MIB = 1024 * 1024;
const FILE_MIB = LONG ? 2048 : 192;
const cluster = sharedCluster();
const [root, elsewhere] = [scratchDirectory(), scratchDirectory()];
const kinds = (await hasS3()) ? ["directory", "s3"] : ["directory"];
const setups: Record<string, EngineSetup> = {
  directory: { config: { store: { directory: { path: root, volume: { hostPath: { path: root } } } } } },
};
let s3: TestS3 | undefined;

beforeAll(async () => {
  if (!kinds.includes("s3")) return;
  [s3] = await Promise.all([startS3(), helperImageArchive().then((archive) => cluster.importImage(archive))]);
  setups.s3 = { config: { store: { s3: { ...s3.config, podSecret: "s3" } }, helperImage: HELPER_IMAGE }, env: s3.env };
});
afterAll(() => s3?.stop());

/** The host's network is how a helper reaches the S3 server on loopback. */
const podOf = (script: string) => ({ pod: { hostNetwork: true, containers: [{ name: "main", ...shell(script) }] } });

async function workspaceOn(engine: TestEngine) {
  const space = await Workspace.on(engine);
  if (s3) await space.api.post(`${space.path}/secrets`, { metadata: { name: "s3" }, stringData: s3.env });
  return space;
}

describe.concurrent.each(kinds)("with the %s store", (kind) => {
  const start = () => startTestEngine({ ...setups[kind], kubeconfig: cluster.kubeconfig, child: true });
  let engine: TestEngine;
  beforeAll(async () => {
    engine = await start();
  });
  afterAll(() => engine.stop());

  test(`a file of ${FILE_MIB} MiB goes from one task to another, with the engine's memory flat`, async (context) => {
    const measured = await start();
    context.onTestFinished(() => measured.stop());
    const space = await workspaceOn(measured);
    const before = measured.peakBytes();
    const describeFile = `echo "{\\"sum\\": \\"$(md5sum < big) $(stat -c %s big)\\"}" > "$SORTIE_OUTPUT"`;
    const made = await space.run({
      ...podOf(`cd "$SORTIE_FILES"; dd if=/dev/urandom of=big bs=1M count=${FILE_MIB}; ${describeFile}`),
      files: { out: { big: "big" } },
    });
    expect(made).toMatchObject({ phase: "Succeeded", outputs: { sum: expect.stringContaining(` ${FILE_MIB * MIB}`) } });
    const read = await space.run({
      ...podOf(`cd "$SORTIE_FILES"; ${describeFile}`),
      files: { in: { big: made.outputs.big } },
    });
    expect(read).toMatchObject({ phase: "Succeeded", outputs: { sum: made.outputs.sum } });
    await space.untilNoPods();

    const after = measured.peakBytes();
    await context.annotate(`The engine's peak: ${Math.round(before / MIB)} MiB, then ${Math.round(after / MIB)} MiB`);
    expect(after - before).toBeLessThan(64 * MIB);
  });

  test("outputs of 30 MiB come back whole, and inputs past the limit of a variable arrive", async () => {
    const space = await workspaceOn(engine);
    const text = `dd if=/dev/zero bs=1M count=30 | tr '\\0' x`;
    const inputs = { long: "y".repeat(300_000) };
    const { outputs, failure } = await space.run({
      ...podOf(
        `{ printf '{"text": "'; ${text}; printf '", "given": '; cat "$SORTIE_INPUT"; echo }; } > "$SORTIE_OUTPUT"`,
      ),
      inputs,
    });
    expect(failure).toBeUndefined();
    expect(outputs.text === "x".repeat(30 * MIB)).toBe(true);
    expect(outputs.given).toEqual(inputs);
    await space.untilNoPods();
  });

  test("a checkpoint survives a failure and a drain, and every attempt's logs outlive its pod", async () => {
    const space = await workspaceOn(engine);
    const steps = '"$SORTIE_CHECKPOINT/steps"';
    const run = await space.submit({
      ...podOf(`case $SORTIE_ATTEMPT in
        0) echo failed | tee ${steps}; exit 1;;
        1) trap 'sleep 12; echo drained | tee -a ${steps}; exit 0' TERM; echo up; sleep 36000 & wait;;
        2) cat ${steps};;
      esac`),
      checkpoint: true,
      retries: 1,
      backoff: { initial: "0s" },
    });
    await eventually(async () => expect(await space.logs(run, { attempt: 1 })).toBe("up\n"));
    await space.api.delete(`${space.path}/pods/${(await engine.client.get(run)).attempts![1]!.pod}`);

    expect(await space.settled(run)).toMatchObject({ phase: "Succeeded" });
    await space.untilNoPods();
    const logs = await Promise.all([0, 1, 2].map((attempt) => space.logs(run, { attempt })));
    expect(logs).toEqual(["failed\n", "up\ndrained\n", "failed\ndrained\n"]);
  });

  test("a timed-out task's output is still readable, and all of it", async () => {
    const space = await workspaceOn(engine);
    const run = await space.run({ ...podOf("trap 'exit 1' TERM; seq 20000; sleep 36000 & wait"), timeout: "3s" });
    expect(run.failure).toMatchObject({ code: "TimedOut" });
    await space.untilNoPods();
    expect(await space.logs(run)).toBe(Array.from({ length: 20_000 }, (_, line) => `${line + 1}\n`).join(""));
  });
});

test("a pod that mounts another volume than the store's fails, where its outputs would be lost", async (context) => {
  const config = { store: { directory: { path: root, volume: { hostPath: { path: elsewhere } } } } };
  const engine = await startTestEngine({ config, kubeconfig: cluster.kubeconfig });
  context.onTestFinished(() => engine.stop());
  const space = await Workspace.on(engine);
  const run = await space.run({ ...podOf(`echo '{"n": 1}' > "$SORTIE_OUTPUT"`), retries: 2 });
  expect(run).toMatchObject({ phase: "Failed", failure: { code: "StoreNotMounted", blame: "system" } });
  expect(run.attempts).toHaveLength(1);
  await space.untilNoPods();
});
