/**
 * As `{ ...base, ...more }`, for paths that every task takes. In Node 20, a literal that starts with a spread and then
 * adds a key gets a hidden class of its own each time, which is eight times as slow and fills the old generation.
 */
export function extended<Base extends object, More extends object>(base: Base, more: More): Base & More {
  return { __proto__: Object.prototype, ...base, ...more };
}
