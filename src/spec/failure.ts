export type Blame = "user" | "system";

export interface Failure {
  code: string;
  blame: Blame;
  message: string;
}

/** Ends a task for good, whatever retries it has left. Retrying would give the same answer. */
export class PermanentError extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly blame: Blame = "user",
  ) {
    super(message);
    this.name = "PermanentError";
  }

  /** A plugin may bring its own copy of this package, and so of this class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return value instanceof Error && value.name === "PermanentError";
  }
}
