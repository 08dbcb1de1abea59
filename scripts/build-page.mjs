// Bundles the inspector's page, with its libraries and their licences, into dist/inspector/page.
import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";
import { writeLicences } from "./licences.mjs";

const [SOURCE, OUT] = ["src/inspector/page", "dist/inspector/page"];

const { metafile } = await build({
  entryPoints: ["main.tsx", "style.css", "icon.svg"].map((file) => `${SOURCE}/${file}`),
  outdir: OUT,
  entryNames: "[name]-[hash]",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  loader: { ".woff2": "file", ".svg": "copy" },
  legalComments: "none",
  metafile: true,
});

const names = Object.keys(metafile.outputs).map((file) => basename(file));
const hashed = (_, stem, extension) =>
  `page/${names.find((name) => name.startsWith(`${stem}-`) && name.endsWith(extension))}`;
writeFileSync(
  `${OUT}/index.html`,
  readFileSync(`${SOURCE}/index.html`, "utf8").replaceAll(/page\/(\w+)(\.\w+)/g, hashed),
);

writeLicences(metafile, OUT);
