import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { milliseconds, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";
import { ENVIRONMENT, startSortie, TRUE } from "../rig/sortie.js";

const PARALLELISM = 100;

export default async function (bench: Bench): Promise<Figure[]> {
  const size = bench.size(2000);
  const sortie = await startSortie(bench);
  // With `-I` the number goes nowhere, so each side runs a bare `true`, found on the same PATH.
  const script = `seq ${size} | xargs -P ${PARALLELISM} -I {} ${TRUE.command.join(" ")}`;

  const { ours, xargs } = await bench.interleave({
    ours: () => sortie.timeRuns(1, { ...TRUE, array: { size, parallelism: PARALLELISM } }),
    xargs: () => milliseconds(() => promisify(execFile)("sh", ["-c", script], { env: ENVIRONMENT })),
  });
  return [
    {
      work: `${number(size)} shards of \`true\` on the local backend, ${PARALLELISM} at a time`,
      unit: "ms",
      samples: ours,
      reference: { name: "`xargs -P`", samples: xargs },
      goals: [goal.ratioAtMost(2)],
    },
  ];
}
