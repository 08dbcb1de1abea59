import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { milliseconds, type Bench } from "../rig/bench.js";
import { goal, type Figure } from "../rig/report.js";
import { node, SORTIE, startSortie, documentOf, TRUE } from "../rig/sortie.js";

const COLD_RUN = "`sortie run` of `true`, with nothing up";

export default async function (bench: Bench): Promise<Figure[]> {
  const file = join(bench.directory(), "task.json");
  writeFileSync(file, documentOf({ generateName: "true-" }, TRUE));
  const sortie = await startSortie(bench);
  const { name } = await bench.guard(sortie.run(TRUE));

  const { bare, ...commands } = await bench.interleave(
    {
      bare: () => milliseconds(() => node("-e", "0")),
      "`sortie --help`": () => milliseconds(() => node(SORTIE, "--help")),
      "`sortie validate`": () => milliseconds(() => node(SORTIE, "validate", file)),
      "`sortie get`": () => milliseconds(() => sortie.command("get", name)),
      "`sortie list`": () => milliseconds(() => sortie.command("list")),
      [COLD_RUN]: () => milliseconds(() => node(SORTIE, "run", file, "--state-dir", bench.directory())),
    },
    { each: bench.size(5), warmUp: 1 },
  );
  return Object.entries(commands).map(([work, samples]) => ({
    work,
    unit: "ms",
    samples,
    reference: { name: "`node -e 0`", samples: bare },
    goals: [goal.atMostMore(work === COLD_RUN ? 1000 : 200)],
  }));
}
