import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatBytes, parseQuantity } from "../../src/spec/quantity.js";

test.each([
  ["100m", 0.1],
  ["1.5Gi", 1.5 * 2 ** 30],
  ["1k", 1000],
  ["1E", 1e18],
  ["1E3", 1000],
  ["129e6", 129e6],
  [".5", 0.5],
  [2, 2],
])("%s is %d", (quantity, amount) => expect(parseQuantity(quantity)).toBe(amount));

test.each(["", "1K", "1gi", "1GB", "1 Gi", "Gi", "1e", "-1", -1, NaN])("%j is no quantity", (quantity) => {
  expect(parseQuantity(quantity)).toBeUndefined();
});

test("bytes are written in the largest exact unit", async () => {
  expect([0, 1500, 1.2, 2 ** 29, 1.5 * 2 ** 30, 2e9].map(formatBytes)).toEqual([
    "0",
    "1500",
    "2",
    "512Mi",
    "1536Mi",
    "2G",
  ]);
  const property = fc.property(fc.nat(2 ** 20), fc.constantFrom(1, 1000, 2 ** 20, 1e9), (count, unit) => {
    expect(parseQuantity(formatBytes(count * unit))).toBe(count * unit);
  });
  await fc.assert(property, { seed: 1 });
});
