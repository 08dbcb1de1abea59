import { expect, test } from "vitest";
import { instantsAfter, zonedTime } from "../../src/spec/cron.js";
import { checkDocument } from "../../src/spec/read.js";

const check = (kind: string, spec: object) =>
  checkDocument({ apiVersion: "sortie.dev/v1", kind, metadata: { name: "a" }, spec });

const image = "local/busybox:1";
const autoscale = { stream: "JOBS", consumer: "workers" };

test.each([
  [{ image, replicas: 0 }],
  [{ image, autoscale: { ...autoscale, min: 2, idleAfter: "30s" }, env: { NAME: "${{ run.name }}" } }],
  [{ pod: { restartPolicy: "Always", containers: [{ name: "main", image }] } }],
])("the pipeline %j is valid", (spec) => {
  expect(check("Pipeline", spec).spec).toEqual(spec);
});

test.each([
  [{ replicas: 1 }, "spec: needs one of image, pod or podTemplate"],
  [{ image, replicas: 1, autoscale }, "spec.autoscale: cannot be used with replicas"],
  [{ image, replicas: -1 }, "spec.replicas"],
  [{ image, replicas: "${{ 1 }}" }, "spec.replicas"],
  [{ image, retries: 2 }, "spec.retries: unknown field; it is for a task"],
  [{ image, autoscale: { stream: "JOBS" } }, "consumer"],
  [{ image, autoscale: { ...autoscale, consumer: "a.>" } }, "spec.autoscale.consumer: must be a JetStream name"],
  [{ image, autoscale: { ...autoscale, min: 3, max: 2 } }, "spec.autoscale.max: must be at least min"],
  [{ image, env: { A: "${{ attempt }}" } }, 'unknown name "attempt"'],
  [{ pod: { restartPolicy: "Never", containers: [{ name: "main", image }] } }, 'must be "Always"'],
])("the pipeline %j is refused", (spec, message) => {
  expect(() => check("Pipeline", spec)).toThrow(message);
});

const cron = "@daily";
const task = { image };

test.each([
  [{ cron, task: { image, env: { DAY: "${{ run.scheduledTime }}" } }, catchUp: false, paused: true }],
  [{ cron: "*/5 * * * * *", workflow: { nodes: { a: { task } } }, overlap: "Queue", catchUp: "6h" }],
  [{ cron: "0 0 29 2 *", timeZone: "Asia/Kathmandu", ref: "report@2", inputs: { day: "${{ run.scheduledTime }}" } }],
])("the schedule %j is valid", (spec) => {
  expect(check("Schedule", spec).spec).toEqual(spec);
});

test.each([
  [{ cron }, "spec: needs one of task, workflow or ref"],
  [{ cron, task, ref: "a" }, "spec.ref: cannot be used with task"],
  [{ cron, task, inputs: {} }, "spec.inputs: is for ref"],
  [{ cron, image }, "spec.image: unknown field; it belongs under task"],
  [{ cron, task: {} }, "spec.task: needs one of image"],
  [{ cron, workflow: { inputs: { day: { type: "string" } }, nodes: {} } }, 'required input "day"'],
  [{ cron, task, overlap: "Forbid" }, "spec.overlap"],
  [{ cron, task, timeZone: "Berlin" }, 'spec.timeZone: there is no time zone "Berlin"'],
  [{ cron: "61 * * * *", task }, "spec.cron: is not a cron expression: Invalid value for minute: 61"],
  [{ cron: "* * *", task }, "spec.cron: is not a cron expression"],
  [{ cron: "", task }, "spec.cron"],
  [{ cron: "0 0 30 2 *", task }, "spec.cron: names a day that never comes"],
  [{ cron: "2027-01-01T00:00:00", task }, "spec.cron: must be fields"],
  [{ cron: "TZ=UTC 0 0 * * *", task }, "use timeZone"],
])("the schedule %j is refused", (spec, message) => {
  expect(() => check("Schedule", spec)).toThrow(message);
});

test.each([
  ["America/New_York", "2027-03-14T00:00:00Z"],
  ["America/New_York", "2027-11-07T00:00:00Z"],
  ["America/Santiago", "2027-09-04T23:00:00Z"],
  ["Australia/Lord_Howe", "2027-04-03T10:00:00Z"],
  ["Australia/Lord_Howe", "2027-10-02T10:00:00Z"],
])("in %s around %s, the instants are the same from wherever they are asked for", (timeZone, start) => {
  for (const cron of ["30 2 * * *", "45 1 * * *", "0 0 * * *", "*/20 * * * *", "15 1-3 * * *"]) {
    const from = Date.parse(start);
    const all = instantsAfter({ cron, timeZone }, from, 40);
    for (let time = from; time < from + 10 * 3_600_000; time += 599_500)
      expect(instantsAfter({ cron, timeZone }, time, 1), `${cron} at ${time}`).toEqual([all.find((at) => at > time)]);
  }
});

test.each([
  [undefined, "2027-03-13T23:30:00Z"],
  ["Europe/Berlin", "2027-03-14T00:30:00+01:00"],
  ["America/St_Johns", "2027-03-13T20:00:00-03:30"],
])("a time in %s is written with its offset", (timeZone, text) => {
  expect(zonedTime(Date.parse("2027-03-13T23:30:00Z"), timeZone)).toBe(text);
});

test("an offset's seconds are left out, and the instant stays", () => {
  expect(zonedTime(Date.parse("1971-06-01T12:00:00Z"), "Africa/Monrovia")).toBe("1971-06-01T11:16:00-00:44");
});
