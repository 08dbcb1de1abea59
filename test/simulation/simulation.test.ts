import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PLANTED } from "./planted.js";
import { Scenario } from "./scenario.js";

const SEEDS = Array.from({ length: 60 }, (_, each) => each + 1);

test.for(SEEDS)("the invariants hold and everything settles: npm run simulate -- --seed %i", async (seed) => {
  await new Scenario(seed).play();
});

test("a seed gives the same history each time, and another seed another", async () => {
  const histories = [];
  for (const seed of [3, 4, 3, 4]) histories.push(await new Scenario(seed).play());
  expect(histories.slice(2)).toEqual(histories.slice(0, 2));
  expect(histories[0]).not.toBe(histories[1]);
});

test.for(Object.entries(PLANTED))("the planted bug that %s still fits the source", ([, [file, right]]) => {
  expect(readFileSync(new URL(`../../${file}`, import.meta.url), "utf8").split(right)).toHaveLength(2);
});
