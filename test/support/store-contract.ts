import { createHash, randomBytes, randomUUID } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import type { Store } from "../../src/actors/ports/store.js";

export async function readBytes(store: Store, key: string) {
  const content = await store.read(key);
  return content && (await buffer(content));
}

export async function readText(store: Store, key: string) {
  return (await readBytes(store, key))?.toString();
}

/** Declares the tests that every `Store` must pass. They use fresh keys, so one store can serve them all. */
export function storeContract(getStore: () => Store | Promise<Store>) {
  const fresh = async () => ({ store: await getStore(), prefix: `default/${randomUUID()}` });
  const digest = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");

  test("gives back what was written, and its size", async () => {
    const { store, prefix } = await fresh();
    const bytes = Buffer.from([0, 255, 13, 10, 128]);
    expect(await store.write(`${prefix}/a/b`, bytes)).toBe(5);
    expect(await readBytes(store, `${prefix}/a/b`)).toEqual(bytes);
  });

  test("gives nothing for an absent key, also above and below a present one", async () => {
    const { store, prefix } = await fresh();
    await store.write(`${prefix}/a/b`, Buffer.from("x"));
    for (const key of ["c", "a", "a/b/c"]) expect(await store.read(`${prefix}/${key}`)).toBeUndefined();
  });

  test("removes a key and all below it, but nothing that merely starts alike", async () => {
    const { store, prefix } = await fresh();
    const keys = ["run/a/b", "run/c d+é", "part.json", "run-2/a", "part.json2"].map((key) => `${prefix}/${key}`);
    for (const key of keys) await store.write(key, Buffer.from("x"));
    await store.remove([`${prefix}/run`, `${prefix}/part.json`, `${prefix}/absent`]);
    const left = await Promise.all(keys.map((key) => readText(store, key)));
    expect(left).toEqual([undefined, undefined, undefined, "x", "x"]);
  });

  test("tells empty from absent", async () => {
    const { store, prefix } = await fresh();
    expect(await store.write(`${prefix}/bytes`, new Uint8Array())).toBe(0);
    expect(await store.write(`${prefix}/stream`, (async function* () {})())).toBe(0);
    expect([await readText(store, `${prefix}/bytes`), await readText(store, `${prefix}/stream`)]).toEqual(["", ""]);
  });

  test("replaces a value whole", async () => {
    const { store, prefix } = await fresh();
    await store.write(`${prefix}/key`, Buffer.from("a longer value"));
    await store.write(`${prefix}/key`, Buffer.from("short"));
    expect(await readText(store, `${prefix}/key`)).toBe("short");
  });

  test("streams a value of many uneven chunks", async () => {
    const { store, prefix } = await fresh();
    const chunks = [1, 0, 3_000_001, 70_000, 6_500_000].map((size) => new Uint8Array(randomBytes(size)));
    const size = await store.write(
      `${prefix}/key`,
      (async function* () {
        yield* chunks;
      })(),
    );
    expect(size).toBe(9_570_002);
    expect(digest((await readBytes(store, `${prefix}/key`))!)).toBe(digest(Buffer.concat(chunks)));
  });

  test("shows no part of a write that is under way or has failed", async () => {
    const { store, prefix } = await fresh();
    const key = `${prefix}/key`;
    await store.write(key, Buffer.from("old"));
    let during;
    async function* failing() {
      yield randomBytes(9_000_000);
      during = await readText(store, key);
      throw new Error("the source broke");
    }
    await expect(store.write(key, failing())).rejects.toThrow("the source broke");
    expect([during, await readText(store, key)]).toEqual(["old", "old"]);
  });

  test("keeps awkward keys apart", async () => {
    const { store, prefix } = await fresh();
    const names = ["a b", "a+b", "a%20b", "a.b", "a_b", "a*b", "a>b", "a?b#c", "campaña", "日本語"];
    for (const name of names) await store.write(`${prefix}/${name}`, Buffer.from(name));
    expect(await Promise.all(names.map((name) => readText(store, `${prefix}/${name}`)))).toEqual(names);
  });
}
