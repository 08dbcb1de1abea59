import { execFileSync } from "node:child_process";
import { closeSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { connect } from "../../src/index.js";
import { crashPlan, IN_FLIGHT, producer, SEED, WAVE } from "../support/crashes.js";
import { eventually, LONG, shell, startSortie, type LogLine } from "../support/engine.js";

test(
  `kill -9 of \`sortie up\`, its nats-server and both loses and repeats none of ${IN_FLIGHT} tasks, with seed ${SEED}`,
  { timeout: LONG ? 900_000 : 240_000 },
  async (context) => {
    const directory = mkdtempSync(join(tmpdir(), "sortie-crashes-"));
    const [stateDir, starts, gate] = [join(directory, "state"), join(directory, "starts"), join(directory, "gate")];
    const started = () => readFileSync(starts, "utf8").split("\n").slice(0, -1);
    writeFileSync(starts, "");

    // Each task waits for one line from this pipe.
    execFileSync("mkfifo", [gate]);
    const opener = openSync(gate, "r+");
    let released = 0;
    const release = (count: number) => (released += writeSync(opener, "\n".repeat(count)));

    const log: LogLine[] = [];
    const up = () => startSortie(["up", "--state-dir", stateDir], { until: "Sortie is up", log });
    let engine = await up();
    context.onTestFinished(async () => {
      await engine.stop();
      closeSync(opener);
      rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
    });
    const killNats = () =>
      process.kill(Number(readFileSync(join(stateDir, "nats/nats-server.pid"), "utf8")), "SIGKILL");

    const { natsUrl } = JSON.parse(readFileSync(join(stateDir, "connection.json"), "utf8"));
    const script = `echo $SORTIE_RUN >> '${starts}'; read _ < '${gate}'; echo "{\\"name\\": \\"$SORTIE_RUN\\"}" > "$SORTIE_OUTPUT"`;
    const { names, submit } = await producer(context, natsUrl, "default", shell(script));

    await submit(IN_FLIGHT);
    for (const { victim, pauseMs } of await crashPlan()) {
      await eventually(() => expect(started().length - released).toBeGreaterThanOrEqual(IN_FLIGHT));
      release(WAVE);
      const submitting = submit(WAVE + 5);
      await delay(pauseMs);
      log.length = 0;
      if (victim !== "the engine") killNats();
      if (victim !== "nats-server") await engine.kill();
      release(5);
      if (victim !== "nats-server") engine = await up();
      else await eventually(() => expect(log.map(({ msg }) => msg).join()).toContain("was started again"));
      await submitting;
    }
    release(names.length - released);

    const client = await connect({ stateDir });
    context.onTestFinished(() => client.close());
    for (const name of names) {
      await eventually(async () => expect(await client.get(name)).toMatchObject({ settled: true }));
      expect(await client.get(name)).toMatchObject({ phase: "Succeeded", outputs: { name }, attempts: [{}] });
    }
    expect(started().sort()).toEqual(names.sort());
    expect(readdirSync(join(stateDir, "pods")).sort()).toEqual(["deployments", "pipes", "spawner.sock"]);
  },
);
