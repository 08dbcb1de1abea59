import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { PLANTED } from "./planted.js";
import { Scenario } from "./scenario.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const { values: options } = parseArgs({
  options: {
    from: { type: "string", default: "1" },
    seeds: { type: "string", default: "10000" },
    // That seed alone, with all that the engines logged and committed.
    seed: { type: "string" },
    // Expects each of the planted bugs to be caught within the seeds.
    planted: { type: "boolean" },
  },
});
const [from, count] = options.seed ? [Number(options.seed), 1] : [Number(options.from), Number(options.seeds)];
if (!Number.isInteger(from) || !Number.isInteger(count) || count < 1)
  throw new Error("--seed, --from and --seeds take whole numbers");

function printHistory({ world }: Scenario) {
  const lines = world.logs.map(({ at, replica, message, fields }) => {
    return { at, text: `${replica}: ${message} ${JSON.stringify(fields)}` };
  });
  for (const { name, records } of world.witness.runs.values()) {
    for (const { at, path, event, state } of records)
      lines.push({ at, text: `${name}/${path} ${JSON.stringify(event).slice(0, 160)} -> ${state}` });
  }
  for (const { at, text } of lines.sort((a, b) => a.at - b.at)) console.log(new Date(at).toISOString().slice(14), text);
}

/** It stops at the first that fails. */
async function playSeeds(): Promise<boolean> {
  const totals = { runs: 0, pods: 0, terms: 0 };
  for (let seed = from; seed < from + count; seed++) {
    const scenario = new Scenario(seed);
    const failure = await scenario.play().then(
      () => undefined,
      (error: Error) => error,
    );
    if (options.seed) printHistory(scenario);
    if (failure) {
      const { message, stack, actual } = failure as Error & { actual?: unknown };
      const found = actual === undefined ? "" : ` Found: ${JSON.stringify(actual).slice(0, 2000)}`;
      console.log(
        `Seed ${seed} fails.${found}\n${options.seed ? stack : message}\nTo see it again: npm run simulate -- --seed ${seed}`,
      );
      return false;
    }
    const { witness, cluster, logs } = scenario.world;
    totals.runs += witness.runs.size;
    totals.pods += cluster.seen.total;
    totals.terms += logs.filter(({ message }) => message === "leading").length;
    const played = seed - from + 1;
    if (played % 500 > 0 && played < count) continue;
    const { user, system } = process.cpuUsage();
    const cost = `${Math.round((user + system) / 1000 / played)} ms of CPU each, ${process.memoryUsage.rss() >> 20} MiB`;
    console.log(
      `Seeds ${from} to ${seed} pass: ${totals.runs} runs, ${totals.pods} pods, ${totals.terms} terms; ${cost}`,
    );
  }
  return true;
}

function isCaught(bug: string, [file, right, wrong]: (typeof PLANTED)[string]): boolean {
  const copy = mkdtempSync(join(tmpdir(), "sortie-planted-"));
  try {
    for (const part of ["src", "test/support", "test/simulation", "package.json"])
      cpSync(join(ROOT, part), join(copy, part), { recursive: true });
    symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
    const source = readFileSync(join(copy, file), "utf8");
    if (!source.includes(right)) throw new Error(`"${bug}" no longer fits ${file}: update test/simulation/planted.ts`);
    writeFileSync(join(copy, file), source.replace(right, wrong));
    const args = ["--import", "tsx", "test/simulation/main.ts", "--from", String(from), "--seeds", String(count)];
    const { stdout, stderr } = spawnSync(process.execPath, args, { cwd: copy, encoding: "utf8" });
    const verdict = /^Seed \d+ fails.*\n.*/m.exec(stdout)?.[0].replace("\n", " ").slice(0, 200);
    console.log(verdict ? `Caught, where it ${bug}: ${verdict}` : `MISSED, where it ${bug}\n${stderr}`);
    return verdict !== undefined;
  } finally {
    rmSync(copy, { recursive: true });
  }
}

const results = options.planted ? Object.entries(PLANTED).map((each) => isCaught(...each)) : [await playSeeds()];
process.exitCode = results.every(Boolean) ? 0 : 1;
