import { Readable } from "node:stream";
import { expect, test } from "vitest";
import type { DataStore, Place } from "../../src/actors/ports/store.js";
import type { Collected, StagePlan } from "../../src/spec/files.js";
import { LIMITS } from "../../src/spec/limits.js";
import { readText } from "../support/store-contract.js";
import { digestOf, freshPlace, keyOf, MAKE_TREE, planOf, podOf, unwatched } from "./support.js";

export interface Harness {
  store: DataStore;
  /** Stages, runs the script in `$SORTIE_FILES` as the primary container would be, and gives what it printed. */
  run(place: Place, plan: StagePlan, script: string): Promise<string>;
}

/** Declares what a task can rely on, whichever store it has. */
export function dataContract(harness: () => Harness) {
  async function attempt(fields: Partial<StagePlan>, script: string, place = freshPlace()) {
    const plan = planOf(fields);
    const printed = await harness().run(place, plan, script);
    const collect = () => harness().store.collect(place, { documents: ["output.json"], out: plan.out }, unwatched);
    return { printed, collect, ...((await collect()) as Collected) };
  }
  const stage = (fields: Partial<StagePlan>) => harness().store.stage(podOf(), freshPlace(), planOf(fields));

  test("gives a task its documents and takes the one that it wrote", async () => {
    const content = JSON.stringify({ text: "ñ".repeat(200_000) });
    const documents = { SORTIE_INPUT: { name: "input.json", content }, SORTIE_OUTPUT: { name: "output.json" } };
    const result = await attempt({ documents }, `cp "$SORTIE_INPUT" "$SORTIE_OUTPUT"`);
    expect(Buffer.from((result.documents["output.json"] as { content: Uint8Array }).content).toString()).toBe(content);
  });

  test("leaves out what was not written, and gives only the size of an oversized document", async () => {
    const idle = await attempt({ out: { model: "a/model" } }, "true");
    expect([idle.documents, idle.references]).toEqual([{}, {}]);
    const size = LIMITS.outputBytes + 1;
    const large = await attempt({}, `dd of="$SORTIE_OUTPUT" bs=1 count=0 seek=${size} if=/dev/null`);
    expect(large.documents).toEqual({ "output.json": { tooLarge: size } });
  });

  test("hands files and directories from one task to the next, and collects the same twice", async () => {
    const first = await attempt(
      { out: { model: "./deep/er/model.pt", tree: "tree/", inner: "tree/a/b/c", empty: "empty" } },
      `echo weights > deep/er/model.pt && mkdir empty && ${MAKE_TREE} && ${digestOf("tree")} && echo {} > "$SORTIE_OUTPUT"`,
    );
    const { model, tree, inner, empty } = first.references;
    expect(await readText(harness().store, keyOf(model))).toBe("weights\n");
    expect(await first.collect()).toEqual({ documents: first.documents, references: first.references });

    const second = await attempt(
      { in: { "x/m": model!, copy: tree!, inner: inner!, empty: empty!, part: `${tree}/a` } },
      `${digestOf("copy")} && cat x/m inner part/b/c && ls -A empty && copy/tool`,
    );
    expect(second.printed).toBe(`${first.printed}weights\ndeep\ndeep\nran\n`);
  });

  test("what the engine writes may be executable, or an empty directory", async () => {
    const { store } = harness();
    const key = `${freshPlace().execution}/kit`;
    await store.write(`${key}/tool`, Readable.from([Buffer.from("#!/bin/sh\necho ran")]), { executable: true });
    await store.write(`${key}/text`, Buffer.from("x"));
    await store.makeDirectory(`${key}/a/empty`);
    expect(await store.has(`${key}/a/empty`)).toBe(true);
    const { printed } = await attempt({ in: { kit: `sortie://${key}` } }, "kit/tool && [ ! -x kit/text ] && ls kit/a");
    expect(printed).toBe("ran\nempty\n");
  });

  test("a task that changes its input does not change the stored file", async () => {
    const { store } = harness();
    const key = `${freshPlace().execution}/file`;
    await store.write(key, Buffer.from("one\n"));
    const { references } = await attempt({ in: { f: `sortie://${key}` }, out: { f: "f" } }, "echo two >> f");
    expect([await readText(store, key), await readText(store, keyOf(references.f))]).toEqual(["one\n", "one\ntwo\n"]);
  });

  test("the next attempt finds the checkpoint, and another execution does not", async () => {
    const place = freshPlace();
    const script = `cd "$SORTIE_CHECKPOINT" && ${MAKE_TREE} && ln -s tree/a latest && ${digestOf(".")}`;
    const before = await harness().run(place, planOf({ checkpoint: true }), script);
    const after = await attempt({ checkpoint: true }, `cd "$SORTIE_CHECKPOINT" && ${digestOf(".")} && cat latest/b/c`, {
      ...place,
      attempt: `${place.execution}/1`,
    });
    expect(after.printed).toBe(`${before}deep\n`);
    expect((await attempt({ checkpoint: true }, `ls -A "$SORTIE_CHECKPOINT"`)).printed).toBe("");
  });

  test.for([
    ["an output that is a link", `echo x > real && ln -s ../real a/out`],
    ["an output behind a link", `mkdir real && echo x > real/out && rmdir a && ln -s real a`],
    ["a link in an output", `mkdir a/out && ln -s ../../../logs a/out/logs`],
    ["a pipe in an output", `mkdir a/out && mkfifo a/out/pipe`],
    ["a name that is not UTF-8", `mkdir a/out && : > "a/out/$(printf '\\377')"`],
    ["a document that is a link", `echo {} > real && ln -s files/real "$SORTIE_OUTPUT"`],
    ["a document that is a pipe", `mkfifo "$SORTIE_OUTPUT"`],
  ])("refuses %s", async ([, script]) => {
    await expect(attempt({ out: { out: "a/out" } }, script!)).rejects.toMatchObject({ code: "OutputInvalid" });
  });

  test.for([
    ["default/file", "InvalidReference"],
    ["sortie://other/file", "InvalidReference"],
    ["sortie://default-2/file", "InvalidReference"],
    ["sortie://default", "InvalidReference"],
    ["sortie://default/../other/file", "InvalidReference"],
    ["sortie://default//file", "InvalidReference"],
    ["sortie://default/a\0b", "InvalidReference"],
    ["sortie://default/run/0/@work/files/f", "InvalidReference"],
    ["sortie://default/absent", "InputMissing"],
    [`sortie://default${"/long".repeat(1000)}`, "InputMissing"],
  ])("refuses reference %#", async ([reference, code]) => {
    await expect(stage({ in: { f: reference! } })).rejects.toMatchObject({ name: "PermanentError", code });
  });

  test("refuses paths that cannot be met", async () => {
    await harness().store.write("default/plain", Buffer.from("x"));
    const file = "sortie://default/plain";
    const plans: Partial<StagePlan>[] = [
      ...["../logs/x", "", ".", "/model", "/sortie/x/y", "x".repeat(256)].map((path) => ({ out: { o: path } })),
      { in: { a: file, "a/b": file } },
      { in: { a: file, "./a": file } },
      { in: { a: file }, out: { o: "a/b/c" } },
      { documents: { X: { name: "../x" } } },
    ];
    for (const plan of plans) await expect(stage(plan)).rejects.toMatchObject({ code: "InvalidFiles" });
  });

  test("puts its variables before the container's own", async () => {
    const pod = podOf({ env: [{ name: "MODEL", value: "$(SORTIE_FILES)/m" }] });
    const staged = await harness().store.stage(pod, freshPlace(), planOf({ checkpoint: true }));
    const names = staged.spec.containers[0]!.env!.map(({ name }) => name);
    expect(names).toEqual(["SORTIE_OUTPUT", "SORTIE_FILES", "SORTIE_CHECKPOINT", "MODEL"]);
  });
}
