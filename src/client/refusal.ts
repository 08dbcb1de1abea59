import { DocumentError } from "../spec/read.js";
import { SortieError } from "./errors.js";

export function reading<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    return refuse(error);
  }
}

/** Throws what reading a document threw, as the SDK's own error. */
export function refuse(error: unknown): never {
  throw error instanceof DocumentError ? new SortieError("InvalidDocument", error.message) : error;
}
