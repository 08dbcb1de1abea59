import { readdirSync, readFileSync } from "node:fs";
import { format } from "prettier";
import { expect, test } from "vitest";
import { FAILURES, MISSES, WAITS, type Reason } from "../../src/client/reasons.js";

const root = new URL("../../", import.meta.url);

const rows = (title: string, reasons: ReadonlyMap<string, Reason>) =>
  [`| ${title} | Meaning | What to do |`, "|---|---|---|"]
    .concat([...reasons].map(([code, { meaning, next }]) => `| \`${code}\` | ${meaning} | ${next} |`))
    .join("\n");

test("docs/failures.md is the table of reasons", async () => {
  const page = `<!-- Made from src/client/reasons.ts by: npx vitest run test/client/reasons.test.ts --update -->

# Failures and waits

\`sortie why RUN\` gives the advice on this page for one run, with the evidence.

## Failure codes

A failed run has \`failure: { code, blame, message }\`. A failure blamed on the \`user\` spends \`retries\`, and one blamed
on the \`system\` spends \`systemRetries\`. One that a retry cannot change ends the task at once. A failed array has the
code of its first failed shard, and a failed workflow that of its first failed node. Plugins and container runtimes may add codes of their own.

${rows("Code", FAILURES)}

## Reasons for waiting

A run that is held up has \`waiting: { reason, message }\`. The reason is one of these, or a failure code above that is
a wait at first.

${rows("Reason", WAITS)}
`;
  await expect(await format(page, { parser: "markdown" })).toMatchFileSnapshot("../../docs/failures.md");
});

test("every code and reason in the engine's source is in the table", () => {
  const source = ["machines", "plugins", "actors", "spec", "adapters/store"]
    .map((folder) => new URL(`src/${folder}/`, root))
    .flatMap((folder) =>
      readdirSync(folder, { recursive: true, encoding: "utf8" }).map((file) => new URL(file, folder)),
    )
    .filter((file) => file.pathname.endsWith(".ts"))
    .map((file) => readFileSync(file, "utf8"))
    .join("\n");
  const patterns = [
    /\b(?:PermanentError|retryable|permanent|fail\w*)\(\s*"([A-Z]\w+)"/g,
    /\bcode: "(\w+)",\s+blame/g,
    // A schedule's reasons for skipping a time are no waits.
    /\breason(?::| =) "(?!(?:Permanent|Overlap|TooLate)")([A-Z]\w+)"/g,
  ];
  const found = new Set(patterns.flatMap((pattern) => [...source.matchAll(pattern)].map((match) => match[1]!)));
  expect([...found]).toEqual(expect.arrayContaining(["TimedOut", "OOMKilled", "InputMissing", "Backoff"]));
  expect([...found].filter((code) => !FAILURES.has(code) && !WAITS.has(code) && !(code in MISSES))).toEqual([]);
});
