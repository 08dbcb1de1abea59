/** Doubles from `firstMs` with each failure, up to `longestMs`. */
export function backoff(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** failures, longestMs);
}
