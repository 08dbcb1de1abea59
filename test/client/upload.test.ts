import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { uploadsTo } from "../../src/actors/queries/uploads.js";
import { openLocalDirectory } from "../../src/adapters/store/directory/index.js";
import { connect, type Client } from "../../src/index.js";
import { eventually, Sandbox, task } from "../support/cli.js";

const box = new Sandbox();
let sortie: Client;

beforeAll(async () => {
  await box.up();
  sortie = await connect({ stateDir: box.stateDir });
});
afterAll(async () => {
  await sortie.close();
  await box.remove();
});

test("a file of several pieces arrives whole, and its reference follows from its bytes", async () => {
  const content = randomBytes(1_500_000);
  const reference = await sortie.upload(box.write("big.bin", content));
  expect((await buffer(sortie.file(reference))).equals(content)).toBe(true);
  expect(await sortie.upload({ name: "big.bin", content })).toBe(reference);
  expect(await sortie.upload(box.write("big.bin", "other"))).not.toBe(reference);
});

test("a task reads a directory that the command line uploaded", async () => {
  mkdirSync(box.path("tree/deep"), { recursive: true });
  box.write("tree/deep/a b.txt", '{"from": "deep"}');
  box.write("tree/empty", "");
  const { reference } = await box.json(["upload", "tree/"]);
  const script = 'cd "$SORTIE_FILES/in"; cat empty deep/* > "$SORTIE_OUTPUT"';
  expect((await sortie.run(task("reads", script, { files: { in: { in: reference } } }))).outputs).toEqual({
    from: "deep",
  });
});

test("an upload keeps executable bits and empty directories", async () => {
  for (const path of ["kit/out/logs", "nothing"]) mkdirSync(box.path(path), { recursive: true });
  const tool = box.write("kit/a-tool", `#!/bin/sh\necho '{"ran": true}'`);
  const plain = await sortie.upload(box.path("kit"));
  chmodSync(tool, 0o755);
  const files = {
    in: { plain, kit: await sortie.upload(box.path("kit")), none: await sortie.upload(box.path("nothing")) },
  };
  const script =
    'cd "$SORTIE_FILES" && rmdir none kit/out/logs && [ ! -x plain/a-tool ] && kit/a-tool > "$SORTIE_OUTPUT"';
  expect((await sortie.run(task("kit", script, { files }))).outputs).toEqual({ ran: true });
});

test("what cannot be uploaded is named", async () => {
  execFileSync("mkfifo", [box.path("pipe")]);
  await expect(sortie.upload(box.path("pipe"))).rejects.toThrow("neither a file nor a directory");
  await expect(sortie.upload(box.path("absent"))).rejects.toThrow("absent: no such file or directory");
});

test("the engine keeps nothing of a file that changed, and takes no path that leaves the uploads", async () => {
  const retention = { data: { use: async () => {} } } as any;
  const upload = uploadsTo({ dataStore: await openLocalDirectory(box.path("store")), retention });
  const digest = "0".repeat(32);
  const query = { namespace: "a", id: "1", path: `${digest}/f`, sha256: "0", offset: 0, base64: "AAAA", last: true };
  await expect(upload(query)).rejects.toThrow("changed while it was uploaded");
  await eventually(() => expect(readdirSync(join(box.path("store/a/_uploads"), digest))).toEqual([]));
  await expect(upload({ ...query, path: `${digest}/../../../b/f` })).rejects.toThrow("cannot name a stored file");
  await expect(upload({ ...query, path: `${digest}/f/` })).rejects.toThrow("cannot name a stored file");
  await expect(upload({ ...query, offset: 3 })).rejects.toMatchObject({ code: "Unavailable" });
});
