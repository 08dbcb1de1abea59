import { WORKING_DIRECTORY_ANNOTATION, type Document } from "../spec/document.js";
import type { Json, JsonObject } from "../spec/json.js";
import { quote, suggest } from "../spec/problem.js";
import type { Queries } from "../spec/queries.js";
import { checkDocument, checkRunnable, DocumentError, readDocuments } from "../spec/read.js";
import { asLiteral } from "../spec/render.js";
import { declarationsOf, type InputDeclaration } from "../spec/workflow/inputs.js";
import { isReference } from "../spec/workflow/schema.js";
import { SortieError } from "./errors.js";
import { inputsOf } from "./inputs.js";
import { bulkyItems, checkShards, placeItems, withItems } from "./items.js";
import { checkName } from "./names.js";
import { reading } from "./refusal.js";
import type { SubmitOptions } from "./types.js";

interface Draft {
  namespace: string;
  document: Document;
  /** They are yet to be put in the document, or stored. */
  items?: Json[];
}

/** Every check that needs no engine. */
export function draft(source: Document | string, options: SubmitOptions): Draft {
  return reading(() => {
    const written = typeof source === "string" ? readOne(source, options.items !== undefined) : source;
    const items = options.items ?? bulkyItems(written);
    let document = checkDocument(items ? withItems(written, { items: [] }) : written);
    if (options.inputs) document = checkDocument(withInputs(document, options.inputs));
    if (items) checkShards(items, document);
    return { namespace: namespaceOf(document, options.namespace), document, items };
  });
}

export async function prepare(
  source: Document | string,
  options: SubmitOptions & { workingDirectory?: string; storeItems: Queries["storeItems"] },
): Promise<Draft> {
  let { namespace, document, items } = draft(source, options);
  reading(() => checkRunnable(document));
  if (items) document = await placeItems(document, items, (part) => options.storeItems({ namespace, items: part }));
  if (options.workingDirectory) {
    const annotations = { [WORKING_DIRECTORY_ANNOTATION]: options.workingDirectory, ...document.metadata.annotations };
    document = { ...document, metadata: { ...document.metadata, annotations } };
  }
  return { namespace, document };
}

export function unknownInput(name: string, known: string[]): SortieError {
  const cure = known.length > 0 ? suggest(name, known) : "declare it, with a default, under spec.inputs";
  return new SortieError("Invalid", `There is no input ${quote(name)}; ${cure}`);
}

/** A value is given as the input's default, and a null there would make any input optional. */
export function withValue(name: string, declaration: InputDeclaration, value: Json): InputDeclaration {
  if (value === null && declaration.type !== undefined && declaration.default !== null)
    throw new SortieError("Invalid", `The input ${quote(name)} needs a value of type ${declaration.type}.`);
  return { ...declaration, default: value };
}

function readOne(text: string, itemsFollow: boolean): Document {
  const [document, ...others] = readDocuments(text, undefined, itemsFollow);
  if (others.length > 0) throw new DocumentError("the text has several documents; submit one at a time");
  return document!;
}

function namespaceOf({ metadata }: Document, chosen: string | undefined): string {
  if (chosen !== undefined && (metadata.namespace ?? chosen) !== chosen) {
    throw new SortieError(
      "Invalid",
      `The document is for namespace ${metadata.namespace}, not ${chosen}. Leave out one of the two.`,
    );
  }
  return checkName("namespace", chosen ?? metadata.namespace ?? "default");
}

function withInputs(document: Document, inputs: JsonObject): Document {
  const written = inputsOf(document);
  const given = Object.entries(asLiteral(inputs) as JsonObject);
  // Only the engine knows the inputs of a definition that is referred to.
  const unknown = isReference(document.spec) ? undefined : given.find(([name]) => !Object.hasOwn(written, name));
  if (unknown) throw unknownInput(unknown[0], Object.keys(written));
  const declared = document.kind === "Task" || isReference(document.spec) ? undefined : declarationsOf(written);
  const values = given.map(([name, value]) => [name, declared ? withValue(name, declared[name]!, value) : value]);
  return { ...document, spec: { ...document.spec, inputs: { ...written, ...Object.fromEntries(values) } } } as Document;
}
