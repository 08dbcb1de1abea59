import { execFile } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { runOf } from "../../src/flyte/compiler/documents.js";
import { LiteralMapSchema } from "../../src/flyte/idl/core/literals_pb.js";
import { readPackage } from "../../src/flyte/package.js";
import { fromLiteral } from "../../src/flyte/values/from-literal.js";
import { inPlace, toLiterals } from "../../src/flyte/values/to-literal.js";
import type { Json } from "../../src/spec/json.js";
import { FIXTURES, FLYTEKIT, FLYTEKIT_ENV, hasFlytekit, recorded } from "../../test/support/flytekit.js";
import { milliseconds, type Bench } from "../rig/bench.js";
import { goal, type Figure } from "../rig/report.js";
import { startSortie } from "../rig/sortie.js";

const WORKFLOW = "special.engine.ten";
const TASKS = 10;
const ALONE = "The same commands, with no engine";

export default async function (bench: Bench): Promise<Figure[]> {
  if (!(await hasFlytekit())) throw new Error("This row needs flytekit");
  const stopwatch = stopwatchFor(bench, "pyflyte-execute");
  const PATH = stopwatch.directory + delimiter + FLYTEKIT_ENV.PATH;
  const env = { PATH, PYTHONPATH: FIXTURES, PYTHONDONTWRITEBYTECODE: "1", TMPDIR: bench.directory() };
  const file = recorded("special.tgz");
  const { library } = await readPackage(file);
  const { spec } = runOf(WORKFLOW, [["x", "0"]], inPlace, { library, inherited: {} });
  const sortie = await startSortie(bench, { env });

  /** The same commands, one after another, with nothing between them but their files. */
  async function alone(): Promise<Json> {
    const { args } = library.tasks.get("special.engine.add")!.target.value as { args: string[] };
    let a: Json = 0;
    for (let task = 0; task < TASKS; task++) {
      const directory = bench.directory();
      const input = join(directory, "inputs.pb");
      const literals = toLiterals({ a, b: 1 }, () => "int", inPlace);
      writeFileSync(input, toBinary(LiteralMapSchema, create(LiteralMapSchema, { literals })));
      const [program, ...words] = args.map((word) =>
        word === "{{.input}}" ? input : word.startsWith("{{") ? directory : word,
      );
      await promisify(execFile)(program!, words, { env: { ...process.env, ...env } });
      const outputs = fromBinary(LiteralMapSchema, readFileSync(join(directory, "outputs.pb")));
      a = fromLiteral(outputs.literals.o0!, "int", inPlace);
    }
    return a;
  }

  const timed = (chain: () => Promise<unknown>) => async () => {
    const whole = await milliseconds(async () => {
      const result = await chain();
      if (result !== TASKS) throw new Error(`The chain gave ${JSON.stringify(result)}`);
    });
    const laps = stopwatch.takeLaps();
    if (laps.length !== TASKS) throw new Error(`${laps.length} tasks were timed`);
    return { whole, own: laps.reduce((sum, lap) => sum + lap) };
  };
  const command = ["run", file, "--workflow", WORKFLOW, "--input", "x=0", "--json"];
  const sides = await bench.interleave({
    "A flytekit chain of ten tasks": timed(async () => (await sortie.run(spec)).outputs.o0),
    "The same, by `sortie run` of its package": timed(
      async () => JSON.parse(await sortie.command(...command)).outputs.o0,
    ),
    [ALONE]: timed(alone),
  });
  return Object.entries(sides).map(([work, samples]) => ({
    work,
    unit: "ms",
    samples: samples.map(({ whole }) => whole),
    reference: { name: "Its tasks' own time", samples: samples.map(({ own }) => own) },
    goals: work === ALONE ? [] : [goal.ratioAtMost(1.1)],
  }));
}

/**
 * Python's own time varies by a third from one chain to the next, which would hide what lies between the tasks. So a
 * script of the program's name times each task in the very chain that is measured.
 */
function stopwatchFor(bench: Bench, program: string) {
  const directory = bench.directory();
  const laps = join(directory, "laps");
  const script = `#!/bin/bash
    began=$EPOCHREALTIME
    "${join(FLYTEKIT, "bin", program)}" "$@" && echo "$began $EPOCHREALTIME" >> "${laps}"`;
  writeFileSync(join(directory, program), script, { mode: 0o755 });
  function takeLaps(): number[] {
    const lines = readFileSync(laps, "utf8").trim().split("\n");
    rmSync(laps);
    return lines.map((line) => line.split(" ").map(Number)).map(([began, ended]) => (ended! - began!) * 1000);
  }
  return { directory, takeLaps };
}
