import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { profiled, startAlone, startLiveShards } from "../rig/alone.js";
import { milliseconds, type Bench } from "../rig/bench.js";
import { number, type Figure } from "../rig/report.js";
import { succeeded, TRUE } from "../rig/sortie.js";

const ASKING_PAUSE_MS = 50;

export default async function (bench: Bench): Promise<Figure[]> {
  const size = bench.size(100_000);
  const sortie = await startAlone(bench);

  /** Submits at a steady pace, and does not wait for answers, so that a stall is counted for as long as it lasts. */
  async function answersDuring(work: Promise<unknown>): Promise<number[]> {
    const over = work.then(() => true);
    const answers: Promise<number>[] = [];
    do {
      const { accepted, finished } = sortie.submit(TRUE);
      answers.push(Promise.all([milliseconds(() => accepted), finished.then(succeeded)]).then(([ms]) => ms));
    } while (!(await Promise.race([over, delay(ASKING_PAUSE_MS, false, { signal: bench.signal })])));
    return Promise.all(answers);
  }

  async function round() {
    const idle = await answersDuring(delay(1000));
    const { name, finished } = await startLiveShards(bench, sortie, size);
    sortie.abort(name);
    const [ms, busy] = await Promise.all([milliseconds(() => finished), answersDuring(finished)]);
    assert.equal((await finished).counts.aborted, size);
    await sortie.settled(name);
    return { seconds: ms / 1000, idle, busy };
  }

  const { rounds } = await bench.interleave({ rounds: () => profiled(bench, sortie, "engine-abort", round) });
  const work = `Engine alone: aborting ${number(size)} live shards`;
  return [
    { work, unit: "s", samples: rounds.map((each) => each.seconds) },
    {
      work: `${work}, one task's submit to answer meanwhile`,
      unit: "ms",
      samples: rounds.flatMap((each) => each.busy),
      reference: { name: "idle", samples: rounds.flatMap((each) => each.idle) },
    },
  ];
}
