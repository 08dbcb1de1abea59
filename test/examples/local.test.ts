import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { connect } from "../../src/index.js";
import { readDocuments } from "../../src/spec/read.js";
import { warningsOf } from "../../src/spec/render.js";
import { Sandbox } from "../support/cli.js";
import { LONG } from "../support/engine.js";
import { checkRelease, checkScoring, exampleText, type Stage } from "../support/examples.js";

const pathOf = (name: string) => fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));
const documents = readdirSync(pathOf("")).filter((name) => name.endsWith(".yaml"));

const box = new Sandbox();
let stage: Stage;
let natsUrl: string;
beforeAll(async () => {
  ({ natsUrl } = await box.up());
  stage = { client: await connect({ natsUrl }), namespace: "default", image: "busybox:1.37" };
});
afterAll(async () => {
  await stage?.client.close();
  await box.remove();
});

const RESULTS: Record<string, [args: string[], outputs: object]> = {
  "hello.yaml": [[], { letters: 5 }],
  "squares.yaml": [[], { square: [1, 4, 9] }],
  "release.yaml": [["-i", "epochs=1"], { accuracy: 60, deployed: false }],
  "scoring.yaml": [["-i", "size=100"], { scored: 99, failed: 1 }],
  "definitions.yaml": [[], { letters: [3, 5, 6] }],
  "dynamic.yaml": [[], { power: 8 }],
  "cache.yaml": [[], { cube: 27 }],
};

test.each(documents)("%s splices no value into a script", (name) => {
  expect(readDocuments(exampleText(name)).flatMap(warningsOf)).toEqual([]);
});

test.each(Object.entries(RESULTS))("%s runs", async (name, [args, outputs]) => {
  const results = [await box.json(["run", pathOf(name), ...args])].flat();
  expect(results.at(-1)).toMatchObject({ phase: "Succeeded", outputs });
});

test("release.yaml deploys once it is approved", () => checkRelease(stage));

test("scoring.yaml gives what it gives on a kubelet", () => checkScoring(stage, { size: 8, mustSucceed: 0.8 }));

test.runIf(LONG)("scoring.yaml at its full size", () => checkScoring(stage, {}), 1_800_000);

test("sdk.ts runs", async () => {
  const env = { ...process.env, SORTIE_NATS_URL: natsUrl };
  const { stdout } = await promisify(execFile)(process.execPath, [pathOf("sdk.ts")], { env });
  expect(JSON.parse(stdout)).toEqual({ letters: 3, greeting: "Succeeded" });
});
