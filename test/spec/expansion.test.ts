import * as fc from "fast-check";
import { expect, test } from "vitest";
import { expandVariables } from "../../src/spec/expansion.js";
import { renderTask } from "../../src/spec/render.js";

const variables = new Map([
  ["A", "secret"],
  ["B", "$(A)"],
  ["EMPTY", ""],
]);
const expand = (text: string) => expandVariables(text, variables);

test.each([
  ["$(A)-$(A)", "secret-secret"],
  ["$(B)", "$(A)"],
  ["x$(EMPTY)y", "xy"],
  ["$$(A)", "$(A)"],
  ["$$$(A)", "$secret"],
  ["$$$$", "$$"],
  ["$(UNKNOWN) $() $A ${A} $", "$(UNKNOWN) $() $A ${A} $"],
  ["$((A * A))", "$((A * A))"],
  ["$(echo $$ $(A))", "$(echo $$ $(A))"],
  ["$(A $$", "$(A $"],
  ["$(A)$$", "secret$"],
])("%s expands to %s", (text, expected) => expect(expand(text)).toBe(expected));

test("many unclosed references are read in one pass", () => {
  const text = "$(".repeat(500_000);
  expect(expand(text) === text).toBe(true);
});

const text = fc
  .array(fc.constantFrom("$", "$$", "(", ")", "$(", "A", "$(A)", " "), { maxLength: 6 })
  .map((each) => each.join(""));

test("a value reaches the container as it is, and the text around it expands as it would alone", async () => {
  const property = fc.property(text, text, text, text, text, (before, first, between, second, after) => {
    const template = { image: "i", args: [`${before}\${{ item[0] }}${between}\${{ item[1] }}${after}`] };
    const [argument] = renderTask(template, { item: [first, second] }).args!;
    expect(expand(argument!)).toBe(expand(before) + first + expand(between) + second + expand(after));
  });
  await fc.assert(property, { seed: 1, numRuns: 10_000 });
});

test("so do the values of a whole list or map from one expression", async () => {
  const template = { image: "i", args: "${{ item }}", env: "${{ {'X': item[0]} }}" } as const;
  const property = fc.property(fc.array(text, { minLength: 1 }), (item) => {
    const { args, env } = renderTask(template, { item });
    expect(args!.map(expand)).toEqual(item);
    expect(expand((env as Record<string, string>).X!)).toBe(item[0]);
  });
  await fc.assert(property, { seed: 1 });
});
