import { CommanderError, type Command } from "commander";
import { SortieError } from "../client/errors.js";
import { shellWord } from "../client/wording.js";
import { EXIT } from "./failure.js";
import { defineProgram } from "./program.js";
import { stdout } from "./terminal/output.js";

/** What other tools call ours. The nearest spelling would be another command altogether. */
const MEANT = new Map([
  ...["apply", "create", "submit"].map((word) => [word, "run"] as const),
  ...["ls", "ps", "status"].map((word) => [word, "list"] as const),
  ...["cancel", "kill", "stop"].map((word) => [word, "abort"] as const),
  ["describe", "get"],
  ["retry", "recover"],
  ["version", "--version"],
]);

/** Gives the exit code. A mistake in the arguments is thrown as one line with its cure. */
export async function runProgram(args: string[], json: boolean): Promise<number> {
  let exitCode: number = EXIT.ok;
  let text = "";
  const program = defineProgram(
    (code) => (exitCode = code),
    (more) => (text += more),
  );
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) throw new SortieError("Invalid", describeMistake(error, program));
    if (json) stdout.json({ [error.code === "commander.version" ? "version" : "help"]: text.trimEnd() });
    else stdout.printAll(text.trimEnd().split("\n"));
  }
  return exitCode;
}

function describeMistake({ code, message }: CommanderError, { args: [word = ""], commands }: Command): string {
  if (code === "commander.help") return "Name a command. `sortie --help` lists them.";
  const [fault, guess] = message.replace(/^error: /, "").split(/\n\(Did you mean (.*)\?\)$/) as [string, string?];
  const meant = /\.(ya?ml|json)$/.test(word) ? `run ${shellWord(word)}` : MEANT.get(word);
  if (code === "commander.unknownCommand" && meant) return `${fault}; did you mean \`sortie ${meant}\`?`;
  if (guess) return `${fault}; did you mean ${guess}?`;
  if (code === "commander.invalidArgument") return fault;
  const topic = commands.some((each) => each.name() === word) ? `${word} ` : "";
  return `${fault.replace(/\.$/, "")}; see \`sortie ${topic}--help\``;
}
