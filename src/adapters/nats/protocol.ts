/**
 * A call on `sortie.api.<namespace>.<operation>` has its query as JSON, and gets its answer in chunks: each reply with
 * a cursor header is followed up by sending that cursor to `next`, or to `cancel`. So an answer may be larger than a
 * message or slower than a time-out, and a slow reader holds back the engine rather than filling its memory.
 */
export const CURSOR_HEADER = "Sortie-Cursor";

/** Its value is a `QueryError`'s code, and the body is the message. */
export const ERROR_HEADER = "Sortie-Error";

/** The engine replies within this time, if only with a cursor. */
export const LONG_POLL_MS = 2000;

/** Stands for no namespace in particular. */
export const EVERY_NAMESPACE = "_";
