#!/usr/bin/env node
import { CommanderError } from "commander";
import { SortieError } from "../client/errors.js";
import { EXIT, exitCodeOf, problemOf } from "./failure.js";
import { runProgram } from "./program.js";
import { stderr, stdout } from "./terminal/output.js";

// A reader such as `head` has seen enough. Where only progress is lost, the command goes on.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? EXIT.ok : report(error, false)),
);
process.stderr.on("error", () => {});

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
    return await runProgram(args.length > 0 ? args : ["--help"]);
  } catch (error) {
    if (!(error instanceof CommanderError)) return report(error, json);
    if (error.exitCode === 0) return EXIT.ok;
    const message = error.code === "commander.help" ? "Name a command." : error.message.replace(/^error: /, "");
    return report(new SortieError("Invalid", message), json);
  }
}

const code = await main(process.argv.slice(2));
await Promise.all([stdout.flushed(), stderr.flushed()]);
process.exit(code);
