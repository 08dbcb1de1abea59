#!/usr/bin/env node
import { describeSystemError } from "../client/errors.js";
import { keepCompiledCode } from "./compile-cache.js";
import { EXIT, exitCodeOf, problemOf } from "./failure.js";
import { runProgram } from "./usage.js";
import { stderr, stdout } from "./terminal/output.js";

const OLDEST_NODE = 26;

function report(error: unknown, json: boolean): number {
  const problem = problemOf(error);
  if (json) stdout.json(problem);
  stderr.print([["red", "error: "], problem.error.message]);
  if (process.env.SORTIE_LOG_LEVEL === "debug" && error instanceof Error) stderr.print(error.stack ?? "");
  return exitCodeOf(problem);
}

async function main(args: string[]): Promise<number> {
  // A mistake in the arguments may keep the parser from ever reaching the flag.
  const json = args.includes("--json");
  try {
    // npm only warns, and an older Node would fail in the middle of a run.
    if (Number.parseInt(process.versions.node) < OLDEST_NODE)
      throw new Error(`Sortie needs Node ${OLDEST_NODE} or later, and this is ${process.versions.node}.`);
    return await runProgram(args.length > 0 ? args : ["--help"], json);
  } catch (error) {
    if (stdout.failure && error === stdout.failure) return EXIT.ok;
    return report(error, json);
  }
}

keepCompiledCode();
let code = await main(process.argv.slice(2));
await stdout.flushed();
// A reader such as `head` that has seen enough is no error, and does not change a run's exit code.
if (stdout.failure && stdout.failure.code !== "EPIPE") {
  code = report(new Error(`Cannot write to stdout: ${describeSystemError(stdout.failure)}.`), false);
}
await stderr.flushed();
process.exit(code);
