import { DocumentError, readDocuments } from "../../src/spec/read.js";

export const HEADER = "apiVersion: sortie.dev/v1\nkind: Task\nmetadata: { name: sample }\n";

/** The spec's first line is line 5, and its fields are in column 3. */
export const documentWith = (spec: string) => `${HEADER}spec:\n${spec.replace(/^/gm, "  ")}\n`;

export const specOf = (spec: string) => readDocuments(documentWith(spec))[0]!.spec;

export const bytes = (text: string) => new TextEncoder().encode(text);

export function refusal(read: () => unknown): DocumentError {
  try {
    read();
  } catch (error) {
    if (error instanceof DocumentError) return error;
    throw error;
  }
  throw new Error("It was accepted");
}

/** Without the line and column. */
export const complaint = (spec: string) => refusal(() => specOf(spec)).message.replace(/^\d+:\d+: /, "");
