import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { eventually, task } from "../support/cli.js";
import { clientOn, gated, natsWith, PATIENT_LOGIN, plainClientOn, serving } from "./servers.js";

/** The recipe as the page has it, with its team's block repeated for a second team. */
function recipe(): string {
  const page = readFileSync(new URL("../../docs/teams.md", import.meta.url), "utf8");
  const accounts = /```conf\n(.*?)```/s.exec(page)![1]!.replaceAll(/\$\w+_PASSWORD/g, "secret");
  const [team] = /^ {2}vision \{.*?^ {2}\}\n/ms.exec(accounts)!;
  return `jetstream { store_dir: "." }\n${PATIENT_LOGIN}\n${accounts.replace(team, team + team.replaceAll("vision", "speech"))}`;
}

test("under the documented recipe a team has its own namespace, and nothing else", async () => {
  const nats = await natsWith(recipe());
  const as = (user: string) => nats.url.replace("//", `//${user}:secret@`);
  const { sandbox } = await serving(as("sortie"));
  const sortie = (...args: string[]) => sandbox.sortie(args, { env: { SORTIE_NATS_URL: as("vision") } });

  const eavesdropper = await plainClientOn(as("vision"));
  const overheard: string[] = [];
  for (const pattern of ["sortie.events.>", "_INBOX.>", "_R_.>"])
    eavesdropper.nats.subscribe(pattern, {
      callback: (_, { subject, data }) => void overheard.push(`${subject} ${Buffer.from(data).toString()}`),
    });
  await eavesdropper.nats.flush();
  const speech = await clientOn(as("speech"), "speech");
  await speech.submit(gated("confidential"));

  const file = sandbox.write("task.json", task("train", "echo trained"));
  expect(await sortie("run", file, "-n", "vision")).toMatchObject({ code: 0 });
  const [logs, list, theirs, all, submitted] = await Promise.all([
    sortie("logs", "train", "-n", "vision"),
    sortie("list", "-n", "vision"),
    sortie("get", "confidential", "-n", "speech"),
    sortie("list", "-A"),
    sortie("run", file, "-n", "speech"),
  ]);
  expect([logs.stdout, list.stdout]).toEqual(["trained\n", expect.stringContaining("train")]);
  for (const refused of [theirs, all, submitted]) {
    expect(refused).toMatchObject({ code: 3, stdout: "", stderr: expect.stringContaining("your account may") });
  }

  const vision = await clientOn(as("vision"), "vision");
  const types = [];
  for await (const { type } of vision.events("train")) types.push(type);
  expect([types[0], types.at(-1)]).toEqual(["dev.sortie.run.accepted", "dev.sortie.run.finished"]);
  await expect(vision.abort({ namespace: "speech", name: "confidential" })).rejects.toThrow("your account may");
  await expect(vision.pools()).rejects.toThrow("your account may");
  await expect(eavesdropper.manager.streams.info("SORTIE_EVENTS")).rejects.toThrow(/503|not enabled/);
  const asked = await eavesdropper.nats.request(
    "sortie.api.vision.get",
    '{"namespace":"speech","name":"confidential"}',
    { timeout: 30_000 },
  );
  expect(asked.headers?.get("Sortie-Error")).toBe("NotFound");

  await speech.signal("confidential", "ok", { approve: true });
  expect(await speech.wait("confidential")).toMatchObject({ phase: "Succeeded" });
  expect(await sortie("delete", "train", "-n", "vision")).toMatchObject({ code: 0, stdout: "Removed train.\n" });
  await expect(vision.get("train")).rejects.toThrow("no run");
  await eventually(() => expect(overheard.join()).toContain("sortie.events.vision.train"));
  expect(overheard.filter((each) => each.includes("Go on?") || each.includes("sortie.events.speech"))).toEqual([]);

  // Even within its own account, the engine sends no answer to where it would count as a submission.
  const operator = await plainClientOn(as("sortie"));
  const inbox = async () => (await operator.manager.streams.info("SORTIE_INBOX")).state.last_seq;
  const before = await inbox();
  operator.nats.publish("sortie.get.speech.confidential", "", { reply: "sortie.submit.vision" });
  await operator.nats.request("sortie.get.speech.confidential", "", { timeout: 30_000 });
  expect(await inbox()).toBe(before);
});
