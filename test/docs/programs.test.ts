import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Sandbox } from "../support/cli.js";

const readme = readFileSync("README.md", "utf8");
const blockOf = (language: string) => new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``).exec(readme)![1]!;

const box = new Sandbox();
beforeAll(() => box.up());
afterAll(() => box.remove());

test("the README's task gives the result that it shows", async () => {
  expect((await box.json(["run", "-"], { stdin: blockOf("yaml") })).outputs).toEqual({ square: [1, 4, 9] });
});

test("the README's plain NATS client prints the result", async () => {
  const env = { ...process.env, SORTIE_STATE_DIR: box.stateDir, FORCE_COLOR: "0" };
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", blockOf("js")], { env });
  expect(stdout).toBe("Succeeded { square: [ 1, 4, 9 ] }\n");
});

test("the README's links lead to files", () => {
  const targets = [...readme.matchAll(/\]\(([^)#]+)/g)].map(([, target]) => target!);
  expect(targets.length).toBeGreaterThan(0);
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});
