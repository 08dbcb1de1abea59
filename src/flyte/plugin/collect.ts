import { fromBinary, type DescMessage, type MessageShape } from "@bufbuild/protobuf";
import { permanent, retryable } from "../../plugins/verdicts.js";
import { asLiteral } from "../../spec/expressions/template.js";
import type { Collected, CollectPlan } from "../../spec/files.js";
import { parseJson, stringifyJson, type JsonObject } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import { Problem, quote } from "../../spec/problem.js";
import { clip, messageOf } from "../../spec/text.js";
import type { Failed, Success } from "../../spec/verdict.js";
import { Library } from "../compiler/library.js";
import { Compiler } from "../compiler/workflow.js";
import { DynamicJobSpecSchema, type DynamicJobSpec } from "../idl/core/dynamic_job_pb.js";
import { ContainerError_Kind as Kind, ErrorDocumentSchema, type ContainerError } from "../idl/core/errors_pb.js";
import { ExecutionError_ErrorKind as Origin } from "../idl/core/execution_pb.js";
import { LiteralMapSchema } from "../idl/core/literals_pb.js";
import type { Relocate } from "../values/dicts.js";
import { fromLiterals } from "../values/from-literal.js";
import { RAW, referring } from "./files.js";
import { isStored, outputPaths, readRaw } from "./raw.js";
import { DOCUMENTS, type FlyteState } from "./state.js";

type Outcome = Required<Success> | Failed;

export function plan({ raw, files, outputs }: FlyteState): CollectPlan {
  if (raw === undefined) return { documents: Object.values(DOCUMENTS), out: files === undefined ? {} : { [RAW]: RAW } };
  const out = outputPaths(raw, outputs);
  return { documents: Object.keys(out).flatMap((name) => (isStored(outputs[name]!) ? [] : [out[name]!])), out };
}

export function read(collected: Collected, state: FlyteState): Outcome {
  const large = Object.entries(collected.documents).find(([, document]) => "tooLarge" in document);
  if (large)
    return permanent(
      "OutputTooLarge",
      `${large[0]} passes the limit of ${LIMITS.outputBytes / 2 ** 20} MiB. Return a FlyteFile instead.`,
    );
  try {
    return outcomeOf(collected, state);
  } catch (error) {
    // Whatever is thrown here comes of what the task wrote, and must not hold up the run.
    return permanent(
      "OutputInvalid",
      error instanceof Problem ? error.describe() : `its result cannot be read: ${messageOf(error)}`,
    );
  }
}

function outcomeOf(collected: Collected, state: FlyteState): Outcome {
  const contentOf = (name: string): Uint8Array | undefined =>
    (collected.documents[name] as { content: Uint8Array } | undefined)?.content;
  const message = <Schema extends DescMessage>(schema: Schema, name: string): MessageShape<Schema> | undefined =>
    contentOf(name) && fromBinary(schema, contentOf(name)!);
  if (state.raw !== undefined)
    return { phase: "succeeded", outputs: readRaw(state.raw, state.outputs, collected, contentOf) };

  const error = message(ErrorDocumentSchema, DOCUMENTS.error);
  if (error) return failureOf(error.error);
  const relocate = referring(state.files ?? "", collected.references[RAW]);
  const futures = message(DynamicJobSpecSchema, DOCUMENTS.futures);
  if (futures) return workflowOf(futures, state, relocate);

  const { literals = {} } = message(LiteralMapSchema, DOCUMENTS.outputs) ?? {};
  const missing = Object.keys(state.outputs).find((name) => !Object.hasOwn(literals, name));
  if (missing !== undefined)
    return retryable("OutputMissing", "user", `The task ended without its output ${quote(missing)}.`);
  const outputs = fromLiterals(literals, (name) => state.outputs[name], relocate);
  // A dynamic task that made no nodes has its outputs at once.
  return { phase: "succeeded", outputs: state.dynamic ? { nodes: {}, outputs: asLiteral(outputs) } : outputs };
}

function workflowOf(
  { nodes, outputs, tasks, subworkflows }: DynamicJobSpec,
  state: FlyteState,
  relocate: Relocate,
): Outcome {
  if (!state.dynamic) throw new Problem("the task made a workflow, and was not packaged as @dynamic");
  const { cacheVersion: version, ...context } = state.dynamic;
  try {
    const compiler = new Compiler(
      { library: new Library().addTasks(tasks).addWorkflows(subworkflows), ...context },
      relocate,
    );
    const workflow = compiler.graph({ nodes, outputs, types: { inputs: {}, outputs: state.outputs } });
    // To Flyte, what a cached dynamic task gives is its workflow's outputs, so that is cached too.
    const cache = version === undefined ? undefined : { version: asLiteral(version) };
    return { phase: "succeeded", outputs: parseJson(stringifyJson({ ...workflow, cache })) as JsonObject };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return permanent("WorkflowInvalid", error.describe());
  }
}

function failureOf(error: ContainerError | undefined): Failed {
  return {
    phase: error?.kind === Kind.RECOVERABLE ? "retryable-failure" : "permanent-failure",
    code: clip(error?.code || "Error", 100),
    blame: error?.origin === Origin.SYSTEM ? "system" : "user",
    message: clip(readable(error?.message ?? "")),
  };
}

/** The traceback, which ends with the exception. The logs have the frames of flytekit's own code too. */
function readable(text: string): string {
  const trace = /^Trace:\n\n([^]*?)\nMessage:\n\n/.exec(text)?.[1]?.replace(/^ {4}/gm, "");
  if (trace === undefined) return text;
  return `Python raised: ${trace.replace(/^ {2}File "[^"\n]*-packages\/flytekit\/.*\n(?: {4}.*\n)*/gm, "").trim()}`;
}
