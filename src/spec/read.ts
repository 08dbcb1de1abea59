import {
  checkCommand,
  checkConfig,
  checkDocumentValue,
  checkGeneratedValue,
  checkValue,
} from "./checking/documents.js";
import { checkCall } from "./checking/workflow.js";
import type { Command } from "./command.js";
import type { Config } from "./config.js";
import type { Document } from "./document.js";
import { PermanentError } from "./failure.js";
import type { Json, JsonObject } from "./json.js";
import { LIMITS } from "./limits.js";
import { printable, Problem, within } from "./problem.js";
import { runNameIn, salvageRunName } from "./reading/run-name.js";
import { checkDocumentSizes, decode, exceedsBytes, lineAndColumn, parseSource } from "./reading/source.js";
import type { Written } from "./reading/yaml.js";
import { declarationsOf } from "./workflow/inputs.js";
import { isReference, type WorkflowTemplate } from "./workflow/schema.js";

/** Its message is one line: `FILE:LINE:COLUMN: PATH: what is wrong`, less the parts that are not known. */
export class DocumentError extends Error {
  constructor(
    message: string,
    /** The `metadata.name` of the refused document, where that was a valid name. */
    readonly runName?: string,
  ) {
    super(message);
    this.name = "DocumentError";
  }
}

type Source = string | Uint8Array;

interface Reader<Result> {
  check: (written: unknown) => Result;
  /** What a source with nothing in it gives. Default: an error. */
  empty?: Result;
  several?: boolean;
  /** The limit for a source that is not a document. */
  bytes?: number;
}

/**
 * The documents of a YAML or JSON file, of which there is at least one. With `itemsFollow` each is read as an array
 * with no items yet, whatever it says of them.
 */
export function readDocuments(source: Source, file?: string, itemsFollow = false): Document[] {
  return read(source, file, { check: (written) => checkDocumentValue(written, itemsFollow), several: true });
}

/** The one document of a message. */
export function readDocument(bytes: Uint8Array): Document {
  return read(bytes, undefined, { check: checkDocumentValue })[0]!;
}

/** Checks a value in memory, and gives a copy such as `readDocument` would. */
export function checkDocument(value: unknown): Document {
  try {
    return checkDocumentValue(value);
  } catch (error) {
    throw error instanceof Problem ? new DocumentError(error.describe(), runNameIn(value)) : error;
  }
}

/** The workflow in a dynamic step's outputs. Throws a `PermanentError`. */
export function checkGenerated(outputs: JsonObject): WorkflowTemplate {
  try {
    return checkGeneratedValue(outputs);
  } catch (error) {
    throw error instanceof Problem
      ? new PermanentError("WorkflowInvalid", `its output is not a workflow: ${error.describe()}`)
      : error;
  }
}

/** A workflow may be stored or checked without its required inputs, but not run. */
export function checkRunnable({ kind, spec }: Document): void {
  try {
    if (kind === "Workflow" && !isReference(spec)) within(["spec"], () => checkCall({}, declarationsOf(spec.inputs)));
  } catch (error) {
    throw error instanceof Problem ? new DocumentError(error.describe()) : error;
  }
}

export function readConfig(source: Source, file?: string): Config {
  return read(source, file, { check: checkConfig, empty: {} })[0]!;
}

export function readCommand(bytes: Uint8Array): Command {
  return read(bytes, undefined, { check: checkCommand })[0]!;
}

/** Any one YAML or JSON value, read as a task's `inputs` are. Nothing at all is null. */
export function readValue(source: Source, file?: string): Json {
  return read(source, file, { check: checkValue, empty: null, bytes: LIMITS.valueBytes })[0]!;
}

function read<Result>(source: Source, file: string | undefined, reader: Reader<Result>): Result[] {
  const results: Result[] = [];
  let text = "";
  let current: Written | undefined;
  try {
    const bytes = reader.bytes ?? LIMITS.fileBytes;
    if (exceedsBytes(source, bytes)) {
      const each = reader.bytes ? "" : `, and a document ${LIMITS.documentBytes / 1024} KiB`;
      throw new Problem(`a file may be at most ${bytes / 2 ** 20} MiB${each}`);
    }
    text = decode(source).replace(/\r(?!\n)/g, "\n"); // A line break to YAML, though not to the library.
    if (!reader.bytes) checkDocumentSizes(text);
    for (current of parseSource(text)) {
      if (results.length > 0 && !reader.several)
        throw new Problem("a second document starts here, where only one is allowed");
      results.push(reader.check(current.value));
      current = undefined;
    }
    if (results.length > 0) return results;
    if (reader.empty === undefined) throw new Problem("there is no document in it");
    return [reader.empty];
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    const offset = error.offset ?? current?.locate(error.path);
    const place = [file && printable(file), offset !== undefined && lineAndColumn(text, offset)]
      .filter(Boolean)
      .join(":");
    const runName = current ? runNameIn(current.value) : salvageRunName(text);
    throw new DocumentError(place ? `${place}: ${error.describe()}` : error.describe(), runName);
  }
}
