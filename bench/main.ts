import { readdirSync } from "node:fs";
import { parseArgs } from "node:util";
import { Bench, type Row } from "./rig/bench.js";
import { report, table, type Figure } from "./rig/report.js";

const ROWS = readdirSync(new URL("rows", import.meta.url)).map((file) => file.replace(/\.ts$/, ""));
const USAGE = `Usage: npm run bench -- [ROW...] [--repeat N] [--scale FACTOR] [--profile DIRECTORY]

  ROW        the start of a name: ${ROWS.join(", ")}. Default: all
  --repeat   measured rounds, after one that warms up. Default: 3
  --scale    multiplies every size. Goals are judged only at 1, the default
  --profile  where the timed engine rows write CPU profiles of the engine`;

function readArguments() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      repeat: { type: "string", default: "3" },
      scale: { type: "string", default: "1" },
      profile: { type: "string" },
      help: { type: "boolean" },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit(0);
  }
  const settings = { repeat: Number(values.repeat), scale: Number(values.scale), profile: values.profile };
  if (!Number.isInteger(settings.repeat) || settings.repeat < 1)
    throw new Error("--repeat takes a whole number from 1");
  if (!Number.isFinite(settings.scale) || settings.scale <= 0) throw new Error("--scale takes a number above 0");
  const unknown = positionals.find((start) => !ROWS.some((row) => row.startsWith(start)));
  if (unknown) throw new Error(`No row starts with "${unknown}"`);
  const rows = ROWS.filter((row) => positionals.length === 0 || positionals.some((start) => row.startsWith(start)));
  return { rows, settings };
}

let chosen;
try {
  chosen = readArguments();
} catch (error) {
  console.error(`${(error as Error).message}\n\n${USAGE}`);
  process.exit(2);
}

// Exit handlers end what was started, and a signal alone would skip them.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

const figures: Figure[] = [];
const failed: string[] = [];
for (const name of chosen.rows) {
  console.error(name);
  const bench = new Bench(chosen.settings);
  try {
    const row: Row = (await import(`./rows/${name}.js`)).default;
    const found = await row(bench);
    figures.push(...found);
    // A whole run takes long, and may be cut short.
    if (chosen.rows.length > 1) console.error(table(found, chosen.settings));
  } catch (error) {
    console.error(error);
    failed.push(name);
  } finally {
    await bench.close();
  }
}
console.log(report(figures, chosen.settings));
if (failed.length > 0) console.log(`\nFailed, and so left out: ${failed.join(", ")}.`);
process.exit(failed.length > 0 ? 1 : 0);
