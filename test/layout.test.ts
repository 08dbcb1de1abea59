import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";
import { parseAst } from "vitest/node";

interface Rule {
  /** Other parts of src, as path prefixes. */
  ours: string[];
  /** A whole package, `package#export`, or `package#types` for its types alone. `node:*` is all of Node. */
  libraries: string[];
  /** No clock, randomness or I/O. */
  pure?: boolean;
}

const PORTS = ["spec/", "actors/ports/"];
const CORE = ["spec/", "plugins/", "machines/", "actors/"];

/** The first prefix that fits a file gives its rule. */
const LAYOUT: Record<string, Rule> = {
  "spec/": {
    ours: [],
    libraries: [
      "zod",
      "yaml",
      "@marcbachmann/cel-js",
      "re2js",
      "croner",
      "lru-cache",
      "fastest-levenshtein",
      "@kubernetes/client-node#types",
    ],
    pure: true,
  },
  "plugins/": {
    ours: ["spec/"],
    libraries: ["zod", "node:crypto#createHash", "node:util#isDeepStrictEqual"],
    pure: true,
  },
  "machines/": { ours: ["spec/"], libraries: ["xstate", "immutable"], pure: true },
  // They reach the world only through their ports, which is what lets a simulation run them.
  "actors/": {
    ours: CORE,
    libraries: [
      "xstate",
      "immutable",
      "lru-cache",
      "p-limit",
      "node:crypto#createHash",
      "node:crypto#hash",
      "node:zlib",
      "node:events",
      "node:stream/consumers",
      "node:util#isDeepStrictEqual",
    ],
    pure: true,
  },
  "adapters/kubernetes/": { ours: PORTS, libraries: ["node:*", "@kubernetes/client-node", "yaml", "zod"] },
  "adapters/local/": { ours: PORTS, libraries: ["node:*", "zod"] },
  "adapters/nats/": {
    ours: [...PORTS, "adapters/cache-directory"],
    libraries: ["node:*", "@nats-io", "lru-cache", "p-limit", "proper-lockfile"],
  },
  "adapters/store/": {
    ours: PORTS,
    libraries: ["node:*", "@aws-sdk/client-s3", "@aws-sdk/lib-storage", "p-limit", "zod"],
  },
  "adapters/metrics/": { ours: PORTS, libraries: ["@prometheus-io/client"] },
  "adapters/reader/": { ours: PORTS, libraries: ["node:*", "p-limit"] },
  "adapters/cache-directory.ts": { ours: [], libraries: ["node:*"] },
  "adapters/clock.ts": { ours: PORTS, libraries: ["node:*"] },
  "flyte/package.ts": { ours: ["spec/", "flyte/"], libraries: ["node:*", "@bufbuild/protobuf", "tar-stream"] },
  "flyte/": {
    ours: ["spec/", "plugins/"],
    libraries: ["@bufbuild/protobuf", "node:crypto#createHash", "node:path#posix"],
    pure: true,
  },
  "client/": { ours: [...CORE, "adapters/"], libraries: ["node:*"] },
  // It runs in a browser, where the build refuses whatever needs Node.
  "inspector/page/": { ours: ["spec/", "client/", "inspector/"], libraries: ["react", "react-dom", "@dagrejs/dagre"] },
  "inspector/": {
    ours: [...CORE, "adapters/", "client/"],
    libraries: ["node:*", "hono", "@hono/node-server", "zod", "lru-cache", "xstate"],
  },
  "cli/": {
    ours: [...CORE, "adapters/", "client/", "inspector/", "flyte/"],
    libraries: ["node:*", "commander", "pino", "p-limit", "proper-lockfile", "import-meta-resolve"],
  },
  "index.ts": { ours: ["spec/", "plugins/", "client/"], libraries: [] },
};

const IMPURE_GLOBAL =
  /^(process|globalThis|global|require|console|fetch|WebSocket|crypto|performance|set(Timeout|Interval|Immediate))$/;
const IMPURE_MEMBERS = ["Date.now", "Math.random", "AbortSignal.timeout"];

/** Every node of a syntax tree, but the names of properties. */
function* nodesOf(node: any): Generator<any> {
  if (typeof node !== "object" || node === null) return;
  if (node.type) yield node;
  for (const [field, child] of Object.entries(node)) {
    if (node.computed || (field !== "key" && field !== "property")) yield* nodesOf(child);
  }
}

function importFault(file: string, home: string, node: any): string | undefined {
  const { ours, libraries, pure } = LAYOUT[home]!;
  const from = node.source.value;
  if (typeof from !== "string") return pure ? "imports a computed name" : undefined;
  if (from.startsWith(".")) {
    const target = posix.join(posix.dirname(file), from);
    return [home, ...ours].some((prefix) => target.startsWith(prefix)) ? undefined : `imports ${target}`;
  }
  const isType = node.type === "TSImportType" || (node.importKind ?? node.exportKind) === "type";
  const names = node.specifiers?.map((each: any) => (each.imported ?? each.local).name) ?? [];
  const isAllowed =
    libraries.some((library) => from === library || from.startsWith(library === "node:*" ? "node:" : `${library}/`)) ||
    (isType && libraries.includes(`${from}#types`)) ||
    (names.length > 0 && names.every((name: string) => libraries.includes(`${from}#${name}`)));
  return isAllowed ? undefined : `imports ${from}`;
}

function impurity(node: any): string | undefined {
  if (node.type === "Identifier" && IMPURE_GLOBAL.test(node.name)) return `uses ${node.name}`;
  const member = `${node.object?.name}.${node.property?.name ?? node.property?.value}`;
  if (IMPURE_MEMBERS.includes(member)) return `uses ${member}`;
  if (node.callee?.name === "Date" && node.arguments.length === 0) return "uses Date()";
  return undefined;
}

function faultsOf(file: string, source: string): string[] {
  const home = Object.keys(LAYOUT).find((prefix) => file.startsWith(prefix));
  if (!home) return ["has no place in the layout"];
  return [...nodesOf(parseAst(source, { lang: file.endsWith("x") ? "tsx" : "ts" }))].flatMap((node) => {
    if (node.source) return importFault(file, home, node) ?? [];
    return (LAYOUT[home]!.pure && impurity(node)) || [];
  });
}

test("every source file keeps to the layout", () => {
  const root = new URL("../src/", import.meta.url);
  const files = readdirSync(root, { recursive: true, encoding: "utf8" }).filter((file) => /\.[cm]?[jt]sx?$/.test(file));
  expect(files).toContain("machines/task/machine.ts");
  const faults = files.flatMap((file) =>
    faultsOf(file, readFileSync(new URL(file, root), "utf8")).map((fault) => `src/${file} ${fault}`),
  );
  expect(faults).toEqual([]);
});

test("the flyte folder is loaded only when it is used", () => {
  const root = new URL("../src/cli/", import.meta.url);
  const importers = (target: RegExp) =>
    readdirSync(root, { recursive: true, encoding: "utf8" }).filter(
      (file) =>
        file.endsWith(".ts") &&
        parseAst(readFileSync(new URL(file, root), "utf8"), { lang: "ts" }).body.some(
          (node: any) => node.importKind !== "type" && target.test(node.source?.value ?? ""),
        ),
    );
  expect(importers(/\/flyte\//)).toEqual(["commands/flyte.ts"]);
  expect(importers(/\/flyte\.js$/)).toEqual([]);
});

test.each([
  ["spec/a.ts", `import { x } from "../machines/x.js"`, "imports machines/x.js"],
  ["spec/a.ts", `import { KubeConfig } from "@kubernetes/client-node"`, "imports @kubernetes/client-node"],
  ["machines/task/a.ts", `import type { X } from "../../actors/x.js"`, "imports actors/x.js"],
  ["machines/a.ts", `export * from "../plugins/x.js"`, "imports plugins/x.js"],
  ["machines/a.ts", `type X = import("../actors/x.js").X`, "imports actors/x.js"],
  ["actors/a.ts", `await import("../adapters/nats/index.js")`, "imports adapters/nats/index.js"],
  ["actors/a.ts", `import { connect } from "@nats-io/transport-node"`, "imports @nats-io/transport-node"],
  ["adapters/nats/a.ts", `import { x } from "../../actors/engine.js"`, "imports actors/engine.js"],
  ["adapters/local/a.ts", `import { x } from "../store/keys.js"`, "imports adapters/store/keys.js"],
  ["cli/a.ts", `import { x } from "../../test/support/nats.js"`, "imports ../test/support/nats.js"],
  ["plugins/a.ts", `import "node:fs"`, "imports node:fs"],
  ["plugins/a.ts", `import { createHash, randomUUID } from "node:crypto"`, "imports node:crypto"],
  ["plugins/a.ts", `await import(name)`, "imports a computed name"],
  ["plugins/a.ts", `const { HOME } = process.env`, "uses process"],
  ["plugins/a.ts", `export const tools = { fetch }`, "uses fetch"],
  ["machines/a.ts", `const now = Date.now`, "uses Date.now"],
  ["machines/a.ts", `new Date()`, "uses Date()"],
  ["machines/a.ts", `Math.random()`, "uses Math.random"],
  ["machines/a.ts", `setTimeout(retry, 5)`, "uses setTimeout"],
  ["utils/a.ts", ``, "has no place in the layout"],
])("the check refuses %s with `%s`", (file, source, fault) => {
  expect(faultsOf(file, source)).toEqual([fault]);
});

test("the check lets pure code convert times, and is not misled by names or comments", () => {
  expect(faultsOf("machines/a.ts", `new Date(at); job.process({ fetch: "Date.now()" }); // Math.random()`)).toEqual([]);
});
