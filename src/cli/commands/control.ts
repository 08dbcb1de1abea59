import pLimit from "p-limit";
import type { Client } from "../../client/client.js";
import { hasCode, SortieError } from "../../client/errors.js";
import { count } from "../../client/wording.js";
import { isStanding, type RunId } from "../../spec/summary.js";
import { EXIT, problemOf } from "../failure.js";
import { poolsView, poolView } from "../terminal/views.js";
import { note, show, withClient, type Globals } from "./shared.js";

const ABORTS_AT_ONCE = 64;

export function abort(
  name: string | undefined,
  options: Globals & { label?: Record<string, string>; reason?: string; force?: boolean },
): Promise<number | void> {
  const { label: labels, reason, force } = options;
  if ((name === undefined) === (labels === undefined)) {
    throw new SortieError("Invalid", "Name one run, or select runs with --label KEY=VALUE.");
  }
  return withClient(options, async (client) => {
    const stop = async (run: string | RunId): Promise<RunId> => {
      const id = await client.abort(run, { reason, force });
      // A temporary engine would otherwise go before the run had stopped.
      if (client.temporary) await client.wait(id);
      return id;
    };
    if (name !== undefined) return show(options, await stop(name), () => [`Aborted ${name}.`]);

    const runs: RunId[] = [];
    for await (const run of client.list({ labels, phases: ["Pending", "Running"] })) {
      // A schedule shares its labels with its runs, and is not what was meant.
      if (!isStanding(run)) runs.push(run);
    }
    const outcomes = await pLimit(ABORTS_AT_ONCE).map(runs, (run) =>
      // One that finished meanwhile needs no abort, and one that refuses must not spare the rest.
      stop(run).catch((error) => (hasCode(error, "NotApplicable") ? [] : { name: run.name, ...problemOf(error) })),
    );
    const results = outcomes.flat();
    show(options, results, () =>
      results.map((each) =>
        "error" in each ? `Could not abort ${each.name}: ${each.error.message}` : `Aborted ${each.name}.`,
      ),
    );
    if (results.length === 0) note("No unfinished run has those labels.");
    return results.some((each) => "error" in each) ? EXIT.failed : EXIT.ok;
  });
}

export function pause(name: string, options: Globals): Promise<void> {
  return withClient(options, async (client) => {
    const id = await client.pause(name);
    const fate = (await client.get(id)).kind === "Pipeline" ? "Its workers stop." : "What is running goes on.";
    show(options, id, () => [`Paused ${name}. ${fate}`]);
  });
}

/** For a live run it waits, so that what the run owned has gone by the time that a script goes on. */
export function deleteRun(name: string, options: Globals): Promise<void> {
  return withClient(options, async (client) => {
    const id = await client.identify(name);
    try {
      // This comes first, since it also works where NATS has no room for a command.
      return show(options, await client.remove(id), () => [`Removed ${name}.`]);
    } catch (error) {
      if (!hasCode(error, "NotApplicable")) throw error;
    }
    await client.wait(await client.delete(id));
    show(options, id, () => [`Deleted ${name}.`]);
    if (!options.json) note("Its log is kept. Delete it again to remove that, and to free its name.");
  });
}

export function resume(name: string, options: Globals): Promise<void> {
  return steer(options, (client) => client.resume(name), `Resumed ${name}.`);
}

export function scale(name: string, parallelism: number, options: Globals): Promise<void> {
  return steer(
    options,
    (client) => client.scale(name, parallelism),
    `The parallelism of ${name} is now ${count(parallelism)}.`,
  );
}

export function pools(name: string | undefined, options: Globals & { size?: number }): Promise<void> {
  const { size } = options;
  if (name === undefined && size !== undefined)
    throw new SortieError("Invalid", "Name the pool to resize: sortie pools POOL --size N");
  return withClient(options, async (client) => {
    if (name !== undefined && size !== undefined) return show(options, await client.resizePool(name, size), poolView);
    const all = await client.pools();
    const none = "There are no pools. Declare them under `pools:` in the engine's --config.";
    if (name === undefined) return all.length > 0 || options.json ? show(options, all, poolsView) : note(none);
    const pool = all.find((each) => each.name === name);
    if (pool) return show(options, pool, poolView);
    throw new SortieError(
      "NotFound",
      all.length > 0 ? `There is no pool ${name}, only ${all.map((each) => each.name).join(", ")}.` : none,
    );
  });
}

function steer(options: Globals, command: (client: Client) => Promise<RunId>, done: string): Promise<void> {
  return withClient(options, async (client) => show(options, await command(client), () => [done]));
}
