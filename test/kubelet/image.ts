import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { writeImage } from "../support/helper-image.js";

const run = promisify(execFile);
const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/**
 * Follows deploy/Dockerfile with no Docker, and gives the archive. Its commands run on this machine, and in place of the
 * base image there is this machine's own Node. It knows only the forms that the file uses.
 */
export async function buildImage(name: string, draft: string): Promise<string> {
  const [context, build, root] = ["context", "build", "root"].map((each) => join(draft, each)) as [
    string,
    string,
    string,
  ];
  const copy = (from: string, to: string) => cpSync(from, to, { recursive: true, verbatimSymlinks: true });
  for (const [, path] of readFileSync(`${ROOT}/deploy/Dockerfile.dockerignore`, "utf8").matchAll(/^!(.*)$/gm))
    copy(join(ROOT, path!), join(context, path!));

  const libraries = (await run("ldd", [process.execPath, "/usr/bin/env"])).stdout.match(/(?<=\s)\/\S+(?= \()/g)!;
  for (const path of [...libraries, "/usr/bin/env"]) cpSync(path, join(root, path), { dereference: true });
  cpSync(process.execPath, join(root, "usr/local/bin/node"), { dereference: true });
  mkdirSync(build);

  const settings: any = { Env: ["PATH=/usr/local/bin:/usr/bin"] };
  for (const line of readFileSync(`${ROOT}/deploy/Dockerfile`, "utf8").match(/^[A-Z].*/gm)!) {
    const [verb, ...words] = line.split(" ") as [string, ...string[]];
    if (verb === "COPY" && words[0] === "--from=build") copy(join(draft, words[1]!), join(root, words[2]!));
    else if (verb === "COPY") {
      const sources = words[0] === "." ? readdirSync(context) : words.slice(0, -1);
      for (const source of sources) copy(join(context, source), join(build, source));
    } else if (line.startsWith("RUN ln -s")) await run("ln", ["-s", words[2]!, join(root, words[3]!)]);
    else if (verb === "RUN") await run("sh", ["-c", words.join(" ")], { cwd: build });
    else if (verb === "ENV") settings.Env.push(...words);
    else if (verb === "USER") settings.User = words[0];
    else if (verb === "ENTRYPOINT") settings.Entrypoint = JSON.parse(words.join(" "));
    else if (verb !== "FROM" && line !== "WORKDIR /build") throw new Error(`Cannot follow: ${line}`);
  }
  await run("tar", ["-C", root, "-cf", "layer.tar", "."], { cwd: draft });
  await writeImage(draft, name, settings);
  return join(draft, "image.tar");
}
