import { readdirSync, readFileSync } from "node:fs";

export const PAGES = new Map(
  ["README.md", ...readdirSync("docs").flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []))].map((page) => [
    page,
    readFileSync(page, "utf8"),
  ]),
);

/** By `PAGE NUMBER`, counted from 1 within the page and the language. */
export function blocksIn(language: string): Map<string, string> {
  const pattern = new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm");
  return new Map(
    [...PAGES].flatMap(([page, text]) =>
      [...text.matchAll(pattern)].map(([, block], at): [string, string] => [`${page} ${at + 1}`, block!]),
    ),
  );
}
