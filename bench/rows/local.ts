import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { milliseconds, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";
import { ENVIRONMENT, node, startSortie, TRUE } from "../rig/sortie.js";

const PARALLELISM = 100;

export default async function (bench: Bench): Promise<Figure[]> {
  const size = bench.size(2000);
  const sortie = await startSortie(bench);
  // With `-I` the number goes nowhere, so each side runs a bare `true`, found on the same PATH.
  const script = `seq ${size} | xargs -P ${PARALLELISM} -I {} ${TRUE.command.join(" ")}`;
  // Node forks its whole self for each process, which no program of Node's can avoid.
  const loop = `let left = ${size};
    const next = () => left-- > 0 && child_process.spawn("${TRUE.command[0]}", { stdio: "ignore" }).on("exit", next);
    for (let slot = 0; slot < ${PARALLELISM}; slot++) next();`;

  const { ours, xargs, bare } = await bench.interleave({
    ours: () => sortie.timeRuns(1, { ...TRUE, array: { size, parallelism: PARALLELISM } }),
    bare: () => milliseconds(() => node("-e", loop)),
    xargs: () => milliseconds(() => promisify(execFile)("sh", ["-c", script], { env: ENVIRONMENT })),
  });
  const reference = { name: "`xargs -P`", samples: xargs };
  const work = `${number(size)} shards of \`true\` on the local backend, ${PARALLELISM} at a time`;
  return [
    { work, unit: "ms", samples: ours, reference, goals: [goal.ratioAtMost(2)] },
    { work: "The same processes from a bare Node loop", unit: "ms", samples: bare, reference },
  ];
}
