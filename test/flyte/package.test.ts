import { createWriteStream, existsSync, readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGzip, gunzipSync, gzipSync } from "node:zlib";
import { pack, type Header } from "tar-stream";
import { afterAll, describe, expect, test } from "vitest";
import { readPackage } from "../../src/flyte/package.js";
import { Sandbox } from "../support/cli.js";
import { recorded } from "../support/flytekit.js";
import { runArguments } from "./support.js";

const box = new Sandbox();
afterAll(() => box.remove());

type Entry = Partial<Header> & { name: string; content?: Uint8Array | string };

async function archiveOf(...entries: Entry[]) {
  const tar = pack();
  for (const { content = "", ...header } of entries) tar.entry(header, content);
  tar.finalize();
  return gzipSync(await buffer(tar as any));
}

let written = 0;
const read = (bytes: Uint8Array) => readPackage(box.write(`${written++}.tgz`, bytes));
const withSources = async (...entries: Entry[]) =>
  read(await archiveOf({ name: "fast0.tar.gz", content: await archiveOf(...entries) }));
const whole = readFileSync(recorded("flows.tgz"));

test("a package that is cut short or changed anywhere is refused", async () => {
  for (const at of [0, 1, 500, whole.length >> 1, whole.length - 9, whole.length - 1]) {
    await expect(read(whole.subarray(0, at)), `cut at ${at}`).rejects.toThrow(/damaged|holds no workflow/);
    await expect(read(whole.map((byte, index) => (index === at ? ~byte : byte))), `changed at ${at}`).rejects.toThrow(
      /damaged/,
    );
  }
  await expect(read(gzipSync(gunzipSync(whole).subarray(0, 5000)))).rejects.toThrow("damaged");
  await expect(read(await archiveOf({ name: "0_a_2.pb", content: "\xff\xff" }))).rejects.toThrow(
    'in "0_a_2.pb": it is damaged',
  );
  await expect(read(await archiveOf({ name: "notes.txt" }))).rejects.toThrow("holds no workflow");
});

test.each<[string, Entry[]]>([
  ["a parent", [{ name: "a/../../b" }]],
  ["an absolute path", [{ name: "/b" }]],
  ["a path through a link", [{ name: "a", type: "symlink", linkname: ".." }, { name: "./a//b" }]],
  ["a file in a link's place", [{ name: "a", type: "symlink", linkname: "../b" }, { name: "a" }]],
  ["a hard link to the outside", [{ name: "a", type: "link", linkname: "../b" }]],
])("sources with %s are refused", async (_, entries) => {
  await expect(withSources(...entries)).rejects.toThrow("leads outside the archive's directory");
});

test("the package itself has no such path, and sources have no device, though they may have a link", async () => {
  await expect(read(await archiveOf({ name: "../0_a_1.pb" }))).rejects.toThrow("leads outside");
  await expect(withSources({ name: "a", type: "fifo" })).rejects.toThrow("not a plain file");
  await expect(withSources({ name: "python", type: "symlink", linkname: "/usr/bin/python3" })).rejects.toThrow(
    "holds no workflow",
  );
});

test("an archive may not unpack past its limit, in one file or in many", async () => {
  const declared = async (size: number) => {
    const tar = pack();
    tar.entry({ name: "big", size });
    return gzipSync(await new Promise<Buffer>((header) => tar.once("data", header as any)));
  };
  await expect(read(await declared(2 ** 28 + 1))).rejects.toThrow("limit of 256 MiB");
  await expect(read(await archiveOf({ name: "fast0.tar.gz", content: await declared(2 ** 30 + 1) }))).rejects.toThrow(
    "limit of 1024 MiB",
  );

  const tar = pack();
  const zeros = Buffer.alloc(2 ** 24);
  for (let part = 0; part < 17; part++) tar.entry({ name: `part${part}` }, zeros);
  tar.finalize();
  await pipeline(tar as any, createGzip({ level: 1 }), createWriteStream(box.path("many.tgz")));
  await expect(readPackage(box.path("many.tgz"))).rejects.toThrow("limit of 256 MiB");
});

describe("bad input exits 2 with its cause, before an engine starts", () => {
  const flows = recorded("flows.tgz");
  test.each<[string, string[], RegExp]>([
    [
      "a damaged archive",
      ["run", box.write("cut.tgz", whole.subarray(0, 4000)), "--workflow", "chain"],
      /cut.tgz: .*damaged/,
    ],
    ["no archive", ["register", "absent.tgz"], /absent.tgz: no such file/],
    ["an unknown workflow", ["run", flows, "--workflow", "chian"], /no workflow "chian"[^]*\n {2}flows.basics.chain\n/],
    ["no workflow", ["run", flows], /with --workflow[^]*flows.pods.raw/],
    ["a missing input", runArguments("flows.basics.chain"), /required input "x"/],
    [
      "a mistyped input",
      runArguments("flows.control.mapped_tolerant", { xs: [1, "two"] }),
      /--input xs\[1\]: must be a whole number/,
    ],
    [
      "an unknown input",
      runArguments("flows.basics.chain", { x: 1, nmae: "a" }),
      /--input nmae: .*did you mean "name"/,
    ],
    ["a fixed input", runArguments("chain_plan", { name: "a" }, flows), /--input name: is fixed/],
    [
      "a file that is not there",
      runArguments("guide.data_types.regression", { points: "p.csv" }),
      /cannot read "p.csv"/,
    ],
    ["a directory for a file", runArguments("guide.data_types.regression", { points: "." }), /is not a file/],
    [
      "a task of another type",
      ["register", recorded("unsupported.tgz"), "--workflow", "sparkling"],
      /refused.count.*"spark"/,
    ],
  ])("%s", async (_, args, message) => {
    expect(await box.sortie(args)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
    expect(existsSync(box.stateDir)).toBe(false);
  });
});
