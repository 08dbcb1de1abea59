import { readdirSync, readFileSync, writeFileSync } from "node:fs";

/** Puts the licence of each library in a bundle beside it. */
export function writeLicences(metafile, outdir) {
  const packages = new Set(
    Object.keys(metafile.inputs).flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
  );
  const licences = [...packages].map((directory) => {
    const file = readdirSync(directory).find((name) => /^licen[cs]e/i.test(name));
    return `${directory.split("node_modules/").at(-1)}\n\n${readFileSync(`${directory}/${file}`, "utf8")}`;
  });
  writeFileSync(`${outdir}/licenses.txt`, licences.join("\n\n"));
}
