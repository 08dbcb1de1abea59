import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { chmod, cp, mkdir, mkdtemp, readdir, realpath, rm, stat, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { natsProgram } from "../support/nats.js";

const ROOT = fileURLToPath(new URL("../../", import.meta.url));
const INSTALL_MS = 600_000;
const isLong = process.env.SORTIE_TEST_LONG === "1";
const NOBODY = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

const PROGRAM = `
import { connect, type Summary } from "sortie";
import { podVerdict, type Verdict } from "sortie/plugin";

const client = await connect({ temporary: true });
const summary: Summary = await client.run({
  apiVersion: "sortie.dev/v1",
  kind: "Task",
  metadata: { name: "from-the-sdk" },
  spec: { image: "busybox", command: ["sh", "-c", 'echo {\\\\"answer\\\\": 42} > "$SORTIE_OUTPUT"'] },
});
await client.close();
console.log(JSON.stringify([summary.outputs, typeof podVerdict]));

// @ts-expect-error: it would pass if the types had decayed to any.
summary.phase satisfies number;
// @ts-expect-error: likewise.
export const verdict: Verdict = { phase: "unheard-of" };
`;

let scratch: string;

beforeAll(async () => {
  scratch = await realpath(await mkdtemp(join(tmpdir(), "sortie-package-")));
  await chmod(scratch, 0o755);
  // Root's own copies may be where no other user can reach them.
  await cp(await natsProgram(), join(scratch, "bin/nats-server"), { dereference: true });
  await cp(process.execPath, join(scratch, "bin/node"));
  await chmod(join(scratch, "bin/nats-server"), 0o755);
});

afterAll(() => rm(scratch, { recursive: true, force: true }));

async function run(cwd: string, [program, ...args]: string[], options = {}) {
  const { stdout } = await promisify(execFile)(program!, args, { cwd, ...options }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

/** As a user who is not root, and has nothing of ours in the environment. */
async function runAsUser(cwd: string, command: string[]) {
  const HOME = await mkdtemp(join(scratch, "home-"));
  await chmod(HOME, 0o777);
  return run(cwd, command, { ...NOBODY, env: { HOME, PATH: `${scratch}/bin:/usr/bin:/bin` } });
}

/** Packing builds, and other suites are using the checkout's own dist. */
async function copyOfCheckout() {
  const copy = await mkdtemp(join(scratch, "checkout-"));
  const left = ["node_modules", "dist", ".git", "test"];
  for (const name of await readdir(ROOT)) {
    if (!left.includes(name)) await cp(join(ROOT, name), join(copy, name), { recursive: true });
  }
  return copy;
}

async function packed() {
  const copy = await copyOfCheckout();
  await symlink(join(ROOT, "node_modules"), join(copy, "node_modules"));
  await mkdir(join(copy, "dist"));
  await writeFile(join(copy, "dist/stale.js"), "");
  return join(copy, (await run(copy, ["npm", "pack", "--silent"])).trim());
}

async function committed() {
  const copy = await copyOfCheckout();
  const git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"];
  for (const step of ["init", "add .", "commit -m test"]) await run(copy, [...git, ...step.split(" ")]);
  return `git+file://${copy}`;
}

describe.each([
  { route: "npm pack", source: packed, skip: false },
  { route: "a git URL", source: committed, skip: !isLong },
])("installed from $route", ({ source, skip }) => {
  const check = test.skipIf(skip);
  let project: string;

  beforeAll(async () => {
    project = await mkdtemp(join(scratch, "project-"));
    await chmod(project, 0o755);
    await writeFile(join(project, "package.json"), `{ "type": "module" }`);
    await run(project, ["npm", "install", "--prefer-offline", "--no-audit", "--engine-strict", await source()]);
  }, INSTALL_MS);

  check("it has its licence and an executable command, and nothing stale", async () => {
    const installed = join(project, "node_modules/sortie");
    expect(["LICENSE", "dist/stale.js", "src/index.ts"].filter((name) => existsSync(join(installed, name)))).toEqual([
      "LICENSE",
    ]);
    expect((await stat(join(installed, "dist/bin/sortie.js"))).mode & 0o111).toBe(0o111);
  });

  check("the command runs a task", async () => {
    const command = ["node_modules/.bin/sortie", "run", "--json", "node_modules/sortie/examples/hello.yaml"];
    expect(JSON.parse(await runAsUser(project, command))).toMatchObject({
      phase: "Succeeded",
      outputs: { letters: 5 },
    });
  });

  check("a program that imports both entry points type-checks, and runs a task", async () => {
    await writeFile(join(project, "main.ts"), PROGRAM);
    const flags = "--strict --module nodenext --target es2025 --types node".split(" ");
    await run(project, [join(ROOT, "node_modules/.bin/tsc"), ...flags, "main.ts"]);
    expect(JSON.parse(await runAsUser(project, ["node", "main.js"]))).toEqual([{ answer: 42 }, "function"]);
  });
});

test.runIf(isLong)("npm start takes a fresh clone to the example's result", { timeout: INSTALL_MS }, async () => {
  const env = { ...process.env, SORTIE_NATS_URL: undefined, SORTIE_STATE_DIR: join(scratch, "state") };
  expect(await run(await copyOfCheckout(), ["npm", "start"], { env })).toMatch(/letters\W+5/);
});
