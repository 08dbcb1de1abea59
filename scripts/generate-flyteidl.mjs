// Writes src/flyte/idl again. The generators are large and rarely needed, so they are installed for this run alone.
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const FLYTEIDL = "@flyteorg/flyteidl@1.16.5";
const GENERATORS = ["@bufbuild/buf@1.76.0", "@bufbuild/protoc-gen-es@2.13.0"];
const ROOTS = ["admin/task", "admin/workflow", "admin/launch_plan", "core/dynamic_job", "core/errors"];

const target = fileURLToPath(new URL("../src/flyte/idl", import.meta.url));
const work = mkdtempSync(join(tmpdir(), "flyteidl-"));
const run = (program, ...args) => execFileSync(program, args, { cwd: work, stdio: "inherit" });

try {
  writeFileSync(join(work, "package.json"), "{}");
  run("npm", "install", "--ignore-scripts", "--silent", FLYTEIDL, ...GENERATORS);
  const source = join(work, "node_modules/@flyteorg/flyteidl");
  // Not its buf.yaml or its services, whose dependencies buf would fetch from the network.
  for (const part of ["admin", "core", "event"])
    cpSync(join(source, "protos/flyteidl", part), join(work, "protos/flyteidl", part), { recursive: true });
  const plugin = { local: "protoc-gen-es", out: "out", opt: "target=ts,import_extension=js", include_imports: true };
  const template = JSON.stringify({ version: "v2", plugins: [plugin] });
  const paths = ROOTS.flatMap((root) => ["--path", `protos/flyteidl/${root}.proto`]);
  run("npx", "buf", "generate", "protos", "--template", template, ...paths);

  rmSync(target, { recursive: true, force: true });
  cpSync(join(work, "out/flyteidl"), target, { recursive: true });
  // The comments are three quarters of the text, and flyteidl's own documentation has them.
  for (const file of readdirSync(target, { recursive: true }).filter((name) => name.endsWith(".ts"))) {
    const text = readFileSync(join(target, file), "utf8");
    writeFileSync(join(target, file), text.replace(/^ *\/\*\*\n[^]*?\*\/\n/gm, "").replace(/\n\n(?= )/g, "\n"));
  }
  const credit = `These files are generated from ${FLYTEIDL} by scripts/generate-flyteidl.mjs, without its comments.
flyteidl is licensed under the Apache License 2.0, whose text is in this project's LICENSE. Its notice:`;
  writeFileSync(join(target, "NOTICE"), `${credit}\n\n${readFileSync(join(source, "NOTICE"), "utf8")}`);
} finally {
  rmSync(work, { recursive: true, force: true });
}
