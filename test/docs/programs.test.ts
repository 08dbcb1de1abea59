import { execFile, spawnSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { Sandbox, task } from "../support/cli.js";
import { blocksIn } from "./pages.js";

const SHELL = blocksIn("sh");

/** What a reader would keep in a terminal of its own goes to the background, once it has said that it is ready. */
const PRELUDE = `
set -e -o pipefail
stop() { for pid in $(jobs -p); do kill "$pid" 2>/dev/null || true; done; wait; }
trap stop EXIT
terminal() {
  rm -f said; command sortie "$@" >said &
  until [ -s said ]; do kill -0 $!; sleep 0.05; done
  cat said
}
`;
const IN_A_TERMINAL = /^sortie (?=up[^&\n]*$|inspect \S+\.jsonl)/gm;

const boxes: Sandbox[] = [];
afterAll(() => Promise.all(boxes.map((box) => box.remove())));

/** Runs scripts in turn, in a directory that has the examples, `files`, and Sortie installed. */
async function shell(scripts: string[], files: Record<string, string | object> = {}) {
  const box = new Sandbox();
  boxes.push(box);
  mkdirSync(box.path("node_modules/.bin"), { recursive: true });
  const links = {
    examples: "examples",
    "node_modules/sortie": ".",
    "node_modules/@nats-io": "node_modules/@nats-io",
    "node_modules/.bin/sortie": "dist/bin/sortie.js",
  };
  for (const [link, target] of Object.entries(links)) symlinkSync(resolve(target), box.path(link));
  for (const [name, content] of Object.entries(files)) box.write(name, content);
  const PATH = [box.path("node_modules/.bin"), dirname(process.execPath), process.env.PATH].join(":");
  const { HOME, XDG_CACHE_HOME } = process.env;
  const env = { PATH, HOME, XDG_CACHE_HOME, TMPDIR: box.directory, SORTIE_STATE_DIR: box.stateDir };
  const script = PRELUDE + scripts.join("\n").replace(IN_A_TERMINAL, "terminal ");
  return (await promisify(execFile)("bash", ["-c", script], { cwd: box.directory, env })).stdout;
}

const block = (name: string, language = "sh") => blocksIn(language).get(name)!;
/** CI has them all. */
const has = (...programs: string[]) =>
  process.env.CI === "true" || programs.every((name) => spawnSync("which", [name]).status === 0);

/** Fails the first time only. */
const failing = (name: string) => task(name, "test -e ran || { touch ran; false; }", { array: { size: 1 } });

const RUN: Record<string, { before?: string; files?: object; needs?: string[]; prints: RegExp }> = {
  "README.md 2": { prints: /square: \[1,4,9\][^]*http:\/\/127\.0\.0\.1:\d+\/\?token=/ },
  "docs/arrays.md 1": {
    before: "sortie up\n! sortie run scores.yaml",
    files: { "scores.yaml": failing("scores") },
    prints: /keep 0 tasks and run 1[^]*scores-\w+ Succeeded/,
  },
  "docs/cli.md 1": {
    before: "sortie up",
    files: {
      "train.yaml": task("train", 'cp "$SORTIE_INPUT" "$SORTIE_OUTPUT"', { inputs: { rate: 1.5, layers: [] } }),
      "resize.yaml": task("resize", 'echo "{\\"name\\": \\"$A\\"}" > "$SORTIE_OUTPUT"', { env: { A: "${{ item }}" } }),
      "photos.txt": "a.png\nb c.png\n",
    },
    prints: /rate: 0\.1\nlayers: \[64,64\][^]*name: \["a.png","b c.png"\]/,
  },
  "docs/cli.md 2": {
    before: "sortie up\n! sortie run resize.yaml\n! sortie run release.yaml",
    files: {
      "resize.yaml": failing("resize"),
      "release.yaml": {
        ...task("release", ""),
        kind: "Workflow",
        spec: {
          inputs: { epochs: 1 },
          nodes: { train: { task: task("a", 'test "$N" = 5', { env: { N: "${{ inputs.epochs }}" } }).spec } },
        },
      },
    },
    prints: /resize-\w+ Succeeded[^]*release-\w+ Succeeded/,
  },
  "docs/http.md 1": {
    before: "sortie up",
    needs: ["curl", "jq"],
    prints: /event: dev\.sortie\.run\.finished[^]*"letters": 5/,
  },
  "docs/inspector.md 1": {
    before: "sortie up\nsortie run train.yaml\nsortie export train > train.jsonl",
    files: { "train.yaml": task("train", "true") },
    prints: /(http:\/\/127\.0\.0\.1\S*token=[^]*){3}/,
  },
  "docs/pipelines.md 1": { needs: ["jq", "nc"], prints: /workers Standby[^]*done: job \d+/ },
  "docs/plugins.md 1": { prints: /poll-\w+ Succeeded/ },
  "docs/schedules.md 1": {
    before: "sortie up\nsortie run examples/nightly.yaml",
    prints: /nightly: Finished, .* \d+ succeeded/,
  },
};

/** With the reason. Their commands and flags are checked all the same. */
const NOT_RUN: Record<string, string[]> = {
  "test/package does the same": ["README.md 1"],
  "they need a cluster, where test/apiserver and test/kubelet do the same": [
    "README.md 3",
    "docs/kubectl.md 1",
    "docs/operations.md 1",
  ],
  "they need Docker, a registry or a whole installation": [1, 2, 3, 4, 5].map((at) => `docs/install.md ${at}`),
  "test/flyte and test/operations do the same, with the servers that they need": ["docs/flyte.md 1", "docs/teams.md 1"],
  "they take minutes": ["docs/benchmarks.md 1", ...[1, 2, 3].map((at) => `docs/contributing.md ${at}`)],
};

test("every shell block is run, or has a reason not to be", () => {
  expect([...Object.keys(RUN), ...Object.values(NOT_RUN).flat()].sort()).toEqual([...SHELL.keys()].sort());
});

for (const [name, { before = "", files, needs = [], prints }] of Object.entries(RUN)) {
  test.runIf(has(...needs)).concurrent(`the shell block ${name} runs`, async () => {
    expect(await shell([before, block(name)], { ...files })).toMatch(prints);
  });
}

test.concurrent("the README's NATS client prints its own run's result, or the rejection", async () => {
  const client = block("README.md 1", "js");
  const files = {
    "submit.mjs": client,
    "wrong.mjs": client.replace("examples/squares.yaml", "wrong.yaml"),
    "wrong.yaml": task("wrong", "true", { retrys: 1 }),
    "slow.mjs": client.replace("examples/squares.yaml", "slow.yaml"),
    "slow.yaml": task("slow", "touch started; until [ -e go ]; do sleep 0.05; done; exit 1"),
  };
  const script = `sortie up
    node slow.mjs state/connection.json > slow & slow=$!
    until [ -e started ]; do sleep 0.05; done
    node submit.mjs state/connection.json; node wrong.mjs state/connection.json
    touch go; wait $slow; cat slow`;
  expect(await shell([script], files)).toMatch(
    /\nSucceeded { square: \[ 1, 4, 9 \] }\n.*"retries"\? ?.*\nFailed {}\n$/,
  );
});

test.concurrent("the SDK's programs run", async () => {
  const builder = `import { cel, WorkflowBuilder } from "sortie";\n${block("docs/sdk.md 2", "ts")}`;
  const files = {
    "run.mjs": block("docs/sdk.md 1", "ts"),
    "build.mjs": `${builder}console.log(JSON.stringify(document));`,
  };
  expect(await shell(["node run.mjs", "node build.mjs | sortie validate -"], files)).toBe(
    "{ square: [ 1, 4, 9 ] }\nstdin is valid.\n",
  );
});
