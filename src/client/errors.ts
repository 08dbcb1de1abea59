import { getSystemErrorMap } from "node:util";
import type { Rejection } from "../spec/events.js";
import { QueryError } from "../spec/queries.js";

export type ErrorCode = QueryError["code"] | Rejection["code"];

/** What every call of the SDK fails with. A run that fails is no error: its summary says so. */
export class SortieError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
    this.name = "SortieError";
  }
}

export function rethrow(error: unknown): never {
  throw error instanceof QueryError ? new SortieError(error.code, error.message) : error;
}

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof SortieError && error.code === code;
}

/** `no such file or directory`, without the system call and the path that Node adds. */
export function describeSystemError(error: unknown): string {
  const { errno, code, message } = error as NodeJS.ErrnoException;
  if (code === "EISDIR") return "it is a directory, and not a file";
  return getSystemErrorMap().get(errno ?? 0)?.[1] ?? message;
}
