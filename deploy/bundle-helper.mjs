// Bundles the store helper into one file: node deploy/bundle-helper.mjs OUTFILE
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

await build({
  entryPoints: [fileURLToPath(new URL("../src/adapters/store/helper/main.ts", import.meta.url))],
  outfile: process.argv[2],
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node26",
  // The AWS client's CommonJS build requires Node's own modules.
  banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' },
});
