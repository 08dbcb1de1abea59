// Bundles the compiled command into dist/bin. Finding and opening hundreds of modules was most of its start-up time.
import { readFile } from "node:fs/promises";
import { relative } from "node:path";
import { build } from "esbuild";
import { writeLicences } from "./licences.mjs";

const OUT = "dist/bin";

/** A module finds the files beside it, such as the inspector's page, from where the compiler put it. */
const ownAddresses = {
  name: "own addresses",
  setup: (bundler) =>
    bundler.onLoad({ filter: /\.js$/ }, async ({ path }) => {
      if (relative("dist", path).startsWith("..")) return undefined;
      const address = `new URL(${JSON.stringify(relative(OUT, path))}, import.meta.url).href`;
      return { contents: (await readFile(path, "utf8")).replaceAll("import.meta.url", address) };
    }),
};

const { metafile } = await build({
  entryPoints: { sortie: "dist/cli/main.js", temporary: "dist/cli/temporary.js" },
  outdir: OUT,
  bundle: true,
  // What is imported on demand stays so. Zod sheds its locales only where it is imported as `* as z`.
  splitting: true,
  platform: "node",
  format: "esm",
  target: "node26",
  // Two are large and only for a cluster, pino finds files of its own, and the last has no licence file to copy.
  external: ["@kubernetes/client-node", "@aws-sdk/*", "pino", "@bufbuild/protobuf"],
  // The CommonJS libraries require Node's own modules.
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
  plugins: [ownAddresses],
  metafile: true,
});
writeLicences(metafile, OUT);
