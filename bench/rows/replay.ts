import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startAlone } from "../rig/alone.js";
import { milliseconds, perSecond, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";
import { node, SORTIE, TRUE } from "../rig/sortie.js";

const PARSE = `for (const line of fs.readFileSync(process.argv[1], "utf8").trim().split("\\n")) JSON.parse(line)`;

export default async function (bench: Bench): Promise<Figure[]> {
  const file = join(bench.directory(), "log.jsonl");
  const sortie = await startAlone(bench);
  const { name } = await bench.guard(sortie.run({ ...TRUE, array: { size: bench.size(30_000) } }));
  await bench.guard(sortie.settled(name));
  const log = await sortie.command("export", name);
  writeFileSync(file, log);
  await sortie.kill();

  const records = log.split("\n").filter((line) => line && "event" in JSON.parse(line)).length;
  const rate = async (...args: string[]) => perSecond(records, await milliseconds(() => node(...args)));
  const { ours, parsing } = await bench.interleave({
    ours: () => rate(SORTIE, "replay", file, "--verify"),
    parsing: () => rate("-e", PARSE, file),
  });
  return [
    {
      work: `\`sortie replay --verify\` of ${number(records)} records`,
      unit: "records/s",
      samples: ours,
      reference: { name: "only parsing", samples: parsing },
      goals: [goal.atLeast(50_000)],
    },
  ];
}
