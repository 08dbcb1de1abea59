import { PermanentError } from "../../spec/failure.js";
import { stringifyJson, type Json, type JsonObject } from "../../spec/json.js";
import { QueryError } from "../../spec/queries.js";
import type { Given } from "../../spec/scene.js";
import { Scopes } from "../effects/scope.js";
import type { Execution } from "../run/execution.js";
import type { Run } from "../run/run.js";
import type { Values } from "../values.js";

/** Inputs can be as large as outputs, and no page can show that much. */
const MOST_CHARACTERS = 256 * 1024;

/** What an execution was given. The log holds only what it follows from, so it is evaluated again. */
export async function givenTo(values: Values, run: Run, execution: Execution): Promise<Given> {
  const { task, node } = execution.unit;
  const written = (task ?? node.gate) as Json | undefined;
  try {
    const given = await evaluate(new Scopes(values, run), execution);
    if (stringifyJson(given).length <= MOST_CHARACTERS) return { ...given, written };
    return { written, unknown: `they are larger than ${MOST_CHARACTERS / 1024} KiB` };
  } catch (error) {
    if (error instanceof PermanentError) return { written, unknown: error.message };
    throw error;
  }
}

async function evaluate(scopes: Scopes, execution: Execution): Promise<Pick<Given, "inputs" | "item">> {
  if (execution.is("task")) {
    const { scope } = await scopes.task(execution);
    return { inputs: scope.inputs as JsonObject, item: scope.item };
  }
  if (execution.is("array")) return { inputs: (await scopes.array(execution)).inputs as JsonObject | undefined };
  const hasInputs = execution.is("workflow") ? execution.context.workflow : execution.is("childRun");
  return hasInputs ? { inputs: await scopes.inputs(execution) } : {};
}

export function executionAt(run: Run, path: string): Execution {
  const execution = run.find(path);
  if (!execution) throw new QueryError("NotFound", `${run.id.name} has no execution at ${JSON.stringify(path)}`);
  return execution;
}
