import { randomBytes, randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect, type Client } from "../../src/index.js";
import { milliseconds, type Bench } from "./bench.js";
import { sdkDoor, type Door, type Named } from "./doors.js";
import { goal, number, type Figure } from "./report.js";
import { succeeded, TRUE, type Sortie } from "./sortie.js";

export const CONFIG = { pools: { few: { size: 4 }, closed: { size: 0 } } };

interface Trial {
  bench: Bench;
  door: Required<Door>;
  /** For what is not timed. */
  client: Client;
  size: number;
  /** Marks the part that counts. */
  time<Result>(this: void, work: () => Promise<Result>): Promise<Result>;
}

interface Feature {
  unit: string;
  /** The small size. The large one is ten times that. */
  size: number;
  needs?: (keyof Door | "processes")[];
  /** It makes a call for each unit, so a slow door gets fewer. */
  callsForEach?: boolean;
  play(trial: Trial): Promise<unknown>;
}

const MIB = 2 ** 20;
const times = <Item>(count: number, make: (at: number) => Item) => Array.from({ length: count }, (_, at) => make(at));
const shell = (script: string, rest?: object) => ({ ...TRUE, command: ["sh", "-ec", script], ...rest });
const nodesOf = (size: number, node: (at: number) => object) =>
  Object.fromEntries(times(size, (at) => [`n${at}`, node(at)]));
const cached = (size: number) => ({
  ...TRUE,
  cache: { version: randomUUID() },
  inputs: { n: "${{ index }}" },
  array: { size },
});
const everyTenthFails = (size: number) => shell("[ $((SORTIE_INDEX % 10)) != 0 ]", { array: { size } });

function named(spec: object, kind = "nodes" in spec ? "Workflow" : "Task", labels?: object): Named {
  return { apiVersion: "sortie.dev/v1", kind, metadata: { name: `wide-${randomUUID()}`, labels }, spec } as Named;
}

function expectSize({ length }: { length: number }, size: number): void {
  if (length !== size) throw new Error(`Expected ${size}, and got ${length}`);
}

/** Times their way to success. */
async function run({ door, client, time }: Trial, ...documents: Named[]): Promise<void> {
  await time(() => door.run(documents));
  for (const { metadata } of documents) succeeded(await client.get(metadata.name));
}

/** Times a question about the last of many runs that wait for a pool. */
const askOfQueue = (ask: (trial: Trial, name: string, label: [string, string]) => Promise<unknown>) =>
  async function (trial: Trial): Promise<void> {
    const { bench, client, size, time } = trial;
    const batch = randomUUID();
    const documents = times(size, () => named({ ...TRUE, pool: "closed" }, "Task", { batch }));
    const last = named({ ...TRUE, pool: "closed" });
    await Promise.all(documents.map((each) => client.submit(each)));
    await trial.door.submit(last);
    await bench.until(async () => (await client.get(last.metadata.name)).waiting?.pool?.position === size + 1);
    await time(() => ask(trial, last.metadata.name, ["batch", batch]));
    await Promise.all(
      [...documents, last].map(({ metadata }) => client.abort(metadata.name).then((id) => client.wait(id))),
    );
  };

function randomFile({ bench, size }: Trial): string {
  const file = join(bench.directory(), "file");
  writeFileSync(file, randomBytes(size * MIB));
  return file;
}

const FEATURES: Record<string, Feature> = {
  "Separate runs": { unit: "run", size: 40, play: (t) => run(t, ...times(t.size, () => named(TRUE))) },
  "A large document, until accepted": {
    unit: "node",
    size: 300,
    async play({ door, client, size, time }) {
      const step = (at: number) => ({ task: { ...TRUE, env: { N: `\${{ nodes.n${at - 1}.phase }}` } } });
      const document = named({ nodes: nodesOf(size, (at) => (at ? step(at) : { gate: { approve: "Go?" } })) });
      await time(() => door.submit(document));
      await client.wait(await client.abort(document.metadata.name));
    },
  },
  "Pools: an array through 4 tokens": {
    unit: "shard",
    size: 40,
    play: (t) => run(t, named({ ...TRUE, pool: "few", array: { size: t.size, parallelism: t.size } })),
  },
  "Pools: get and list, with a queue": {
    unit: "waiter",
    size: 70,
    play: askOfQueue(async ({ door, size }, name, label) => {
      await door.get(name);
      await door.pools?.();
      if (door.list) expectSize(await door.list(label), size);
    }),
  },
  "Cache: misses": { unit: "shard", size: 40, play: (t) => run(t, named(cached(t.size))) },
  "Cache: hits, and their entries": {
    unit: "shard",
    size: 60,
    async play({ door, client, size, time }) {
      const spec = cached(size);
      const [first, second] = [named(spec), named(spec)];
      // By the same door, since a local task's key has the directory that it was submitted from.
      await door.run([first]);
      await time(async () => {
        await door.run([second]);
        if (door.cacheEntries) expectSize(await door.cacheEntries(first.metadata.name), size);
      });
      const { name } = succeeded(await client.get(second.metadata.name));
      expectSize(await client.cacheEntries({ run: name }), 0);
    },
  },
  "A dynamic step that makes gates": {
    unit: "node",
    size: 200,
    needs: ["processes"],
    play(t) {
      const file = join(t.bench.directory(), "workflow.json");
      writeFileSync(file, JSON.stringify({ nodes: nodesOf(t.size, () => ({ gate: { sleep: "1ms" } })) }));
      return run(
        t,
        named({ nodes: { plan: { dynamic: shell('cp "$FILE" "$SORTIE_OUTPUT"', { env: { FILE: file } }) } } }),
      );
    },
  },
  "Gates, approved one by one": {
    unit: "gate",
    size: 30,
    needs: ["approve"],
    callsForEach: true,
    async play({ door, client, size, time }) {
      const nodes = nodesOf(size, () => ({ gate: { approve: "Go?" } }));
      const { name } = await client.submit(named({ nodes }));
      await time(async () => {
        for (const node in nodes) await door.approve(name, node);
        succeeded(await client.wait(name));
      });
    },
  },
  "Recover a tenth of an array": {
    unit: "shard",
    size: 60,
    needs: ["recover"],
    async play({ door, client, size, time }) {
      const { name } = await client.run(named(everyTenthFails(size)));
      const { phase } = await time(() => door.recover(name, { "command[2]": "exit" }));
      if (phase !== "Succeeded") throw new Error(`The recovery is ${phase}`);
    },
  },
  "Why, of a failed array": {
    unit: "shard",
    size: 60,
    needs: ["why"],
    async play({ door, client, size, time }) {
      const { name } = await client.run(named(everyTenthFails(size)));
      await time(() => door.why(name));
    },
  },
  Logs: {
    unit: "MiB",
    size: 3,
    needs: ["logs"],
    async play({ door, client, size, time }) {
      const { name } = await client.run(named(shell(`yes 'a line of the log' | head -c ${size * MIB}`)));
      expectSize(await time(() => door.logs(name)), size * MIB);
    },
  },
  "Store: upload and download": {
    unit: "MiB",
    size: 3,
    needs: ["upload"],
    async play(t) {
      const file = randomFile(t);
      expectSize(await t.time(async () => t.door.download(await t.door.upload(file))), t.size * MIB);
    },
  },
  "Store: a directory from task to task": {
    unit: "file",
    size: 50,
    needs: ["processes"],
    play(t) {
      const write = shell(`cd "$SORTIE_FILES"; mkdir d; seq ${t.size} | split -l 1 -a 5 - d/`, {
        files: { out: { d: "d" } },
      });
      const read = shell('cat "$SORTIE_FILES"/d/* > /dev/null', {
        files: { in: { d: "${{ nodes.write.outputs.d }}" } },
      });
      return run(t, named({ nodes: { write: { task: write }, read: { task: read } } }));
    },
  },
  "Schedules: a backfill": {
    unit: "run",
    size: 20,
    needs: ["backfill"],
    async play({ bench, door, client, size, time }) {
      const { name } = await client.submit(named({ cron: "@daily", paused: true, task: TRUE }, "Schedule"));
      const day = (at: number) => new Date(Date.UTC(1990, 0, at)).toISOString();
      await time(async () => {
        await door.backfill(name, { from: day(1), to: day(size), parallelism: 20 });
        await bench.until(async () => (await client.get(name)).schedule!.backfill!.succeeded === size);
      });
      await client.wait(await client.delete(name));
    },
  },
  "Pipelines: until every worker is ready": {
    unit: "worker",
    size: 15,
    async play({ bench, door, client, size, time }) {
      const document = named({ ...TRUE, command: ["sleep", "1000"], replicas: size }, "Pipeline");
      const { name } = document.metadata;
      await time(async () => {
        await door.submit(document);
        await bench.until(async () => (await client.get(name)).pipeline!.ready === size);
      });
      await client.delete(name);
      await bench.until(async () => (await client.get(name)).settled);
    },
  },
};

/** Every feature that the door reaches, at two sizes. Without a door it is the SDK. */
export async function goWide(bench: Bench, sortie: Sortie, title: string, chosen?: Door): Promise<Figure[]> {
  const client = await connect({ stateDir: sortie.stateDir, namespace: sortie.namespace });
  bench.defer(() => client.close());
  const door = (chosen ?? sdkDoor(client)) as Required<Door>;
  const has = (need: string) => need in door || (need === "processes" && client.backend === "local");
  const figures: Figure[] = [];
  for (const [work, feature] of Object.entries(FEATURES)) {
    if (!(feature.needs ?? []).every(has)) continue;
    console.error(`  ${work}`);
    const sample = (size: number) => async () => {
      let ms = NaN;
      const time: Trial["time"] = async (part) => {
        let result!: Awaited<ReturnType<typeof part>>;
        ms = await milliseconds(async () => (result = await part()));
        return result;
      };
      await feature.play({ bench, door, client, size, time });
      return ms / size;
    };
    const size = feature.callsForEach && door.isSlow ? 1 : bench.size(feature.size * (chosen?.scale ?? 1));
    await bench.guard(sample(size)());
    const { small, large } = await bench.interleave({ small: sample(size), large: sample(10 * size) }, { warmUp: 0 });
    figures.push({
      work: `${title}: ${work}, ${number(10 * size)}`,
      unit: `ms/${feature.unit}`,
      samples: large,
      reference: { name: number(size), samples: small },
      goals: [goal.ratioAtMost(1.5)],
    });
  }
  return figures;
}
