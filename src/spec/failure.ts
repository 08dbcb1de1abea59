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
}
