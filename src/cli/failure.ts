import { SortieError, type ErrorCode } from "../client/errors.js";

export const EXIT = { ok: 0, failed: 1, badInput: 2, unreachable: 3, interrupted: 130 } as const;

const EXIT_OF: Record<ErrorCode, number> = {
  Invalid: EXIT.badInput,
  InvalidDocument: EXIT.badInput,
  InvalidCommand: EXIT.badInput,
  NameTaken: EXIT.badInput,
  Forbidden: EXIT.badInput,
  NotFound: EXIT.badInput,
  NotApplicable: EXIT.failed,
  Parked: EXIT.failed,
  Internal: EXIT.failed,
  StoreFull: EXIT.unreachable,
  Unavailable: EXIT.unreachable,
};

export interface Problem {
  error: { code: ErrorCode; message: string };
}

export function problemOf(error: unknown): Problem {
  const code = error instanceof SortieError ? error.code : "Internal";
  return { error: { code, message: error instanceof Error ? error.message : String(error) } };
}

export function exitCodeOf({ error }: Problem): number {
  return EXIT_OF[error.code];
}
