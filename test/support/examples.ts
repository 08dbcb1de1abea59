import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import type { Client } from "../../src/index.js";

/* The two main examples, with the results that every backend must give. */

export interface Stage {
  client: Client;
  namespace: string;
  image: string;
}

export const exampleText = (name: string) => readFileSync(new URL(`../../examples/${name}`, import.meta.url), "utf8");

const withImage = (name: string, image: string) => exampleText(name).replaceAll("busybox:1.37", image);

export async function checkRelease({ client, namespace, image }: Stage) {
  const run = await client.submit(withImage("release.yaml", image), { namespace, inputs: { tag: "1.10" } });
  const prompts = [];
  for await (const event of client.events(run)) {
    if (event.type !== "dev.sortie.node.waiting") continue;
    prompts.push(event.data.waiting.message);
    await client.signal(run, event.data.node, { approve: true });
  }
  const summary = await client.wait(run);
  expect(summary.failure).toBeUndefined();
  expect(prompts).toEqual(["Deploy 1.10, with an accuracy of 92%?"]);
  expect(summary.outputs).toMatchObject({ accuracy: 92, deployed: true });
  expect(await text(client.file(summary.outputs.model as string))).toBe("1\n2\n3\n4\n5\n");
  expect(await text(client.logs(run, { node: "deploy" }))).toBe("deployed 1.10\n");
  expect(await text(client.logs(run, { node: "report" }))).toBe("the release ended: Succeeded\n");
}

export async function checkScoring(
  { client, namespace, image }: Stage,
  inputs: { size?: number; mustSucceed?: number },
) {
  const { size = 20_000 } = inputs;
  const sound = Array.from({ length: size }, (_, at) => at + 1).filter((item) => item % 200 !== 7);
  const summary = await client.run(withImage("scoring.yaml", image), { namespace, inputs });
  expect(summary.failure).toBeUndefined();
  expect(summary.outputs).toEqual({
    scored: sound.length,
    total: sound.reduce((sum, item) => sum + (item ** 2 % 101), 0),
    failed: size - sound.length,
  });
}
