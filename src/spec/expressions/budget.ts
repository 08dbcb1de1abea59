import { LIMITS } from "../limits.js";

/** What the evaluation under way has left. Evaluation is synchronous, and the library passes functions no context. */
let steps = 0;
let resultBytes = 0;
const paidFor = new Set<string>();

/** Made once: `all` and `exists` swallow errors and go on, so it may be thrown for every remaining item. */
const TOO_COSTLY = new Error(`it takes more than ${LIMITS.expressionSteps} steps; do this work in a task`);

/** Starts the budget that the next expressions share. */
export function renewBudget(): void {
  steps = LIMITS.expressionSteps;
  resultBytes = LIMITS.outputBytes;
  if (paidFor.size > 0) paidFor.clear();
}

export function spend(cost: number): void {
  steps -= cost;
  if (steps < 0) throw TOO_COSTLY;
}

/** For work that is cached. It costs the same with a warm cache, so that no outcome depends on what ran before. */
export function spendOnce(key: string, cost: number): void {
  if (!paidFor.has(key)) spend(cost);
  paidFor.add(key);
}

/** Reading or copying text and lists is much cheaper than a step of the interpreter. */
export function spendOnBytes(bytes: number): void {
  spend(bytes / 4);
}

export function spendOnResult(bytes: number): void {
  resultBytes -= bytes;
  if (resultBytes < 0) throw new Error(`the results are larger than ${LIMITS.outputBytes / 2 ** 20} MiB`);
}
