import { isDeepStrictEqual } from "node:util";
import { ownerOf, pipelineOf, type AttemptId } from "../../../src/actors/effects/identity.js";
import type { Entry } from "../../../src/actors/ports/journal.js";
import { TOMBSTONE_PREFIX, type Commit, type LogRecord } from "../../../src/actors/run/records.js";
import type { PublicEvent } from "../../../src/spec/events.js";
import { parseJson } from "../../../src/spec/json.js";
import type { ResourceKind } from "../../../src/spec/kubernetes.js";
import { refOf } from "../fake-cluster.js";
import type { World } from "../world.js";
import type { PortCall } from "./replica.js";

/** A run as its committed log has it. */
export interface LoggedRun {
  namespace: string;
  name: string;
  uid: string;
  records: LogRecord[];
  /** By execution path. A child has none until its first record. */
  states: Map<string, string>;
  settled: boolean;
}

const keyOf = ({ uid, path, attempt }: Pick<AttemptId, "uid" | "path" | "attempt">) => `${uid} "${path}" ${attempt}`;

/** The states of a task whose current attempt has no outcome in the log yet. */
const UNDECIDED = /^(AllocationTokenAcquired|Started\.(Queued|Initializing|Running|Collecting))/;

/** Sees each commit, event and call as it lands, and notes those that break an invariant at that moment. */
export class Witness {
  readonly violations: string[] = [];
  /** By `namespace/name`. */
  readonly runs = new Map<string, LoggedRun>();
  readonly unsettled = new Set<string>();
  /** By the sequence of the message. */
  readonly answers = new Map<number, PublicEvent>();
  readonly kinds = new Map<string, ResourceKind>();
  private readonly granted = new Set<string>();
  private readonly decided = new Set<string>();
  private readonly applied = new Set<number>();
  private readonly undecided = new Set<string>();
  private readonly latestAttempts = new Map<string, number>();
  /** The resources that a log holds, by uid. */
  readonly adopted = new Map<string, string>();
  private readonly announced = new Map<string, PublicEvent>();
  /** By the run's uid. */
  private readonly lastEvents = new Map<string, [record: number, nth: number]>();

  constructor(private readonly world: World) {
    world.journal.onAppend = (log, entry) => this.noteCommit(log, entry);
    world.bulletin.onAnnounce = (event) => this.noteEvent(event);
  }

  get installation() {
    return this.world.journal.logs.get("installation")?.[0]?.body ?? "";
  }

  noteCall({ port, method, args: [target] }: PortCall) {
    if (port !== "cluster") return;
    if (method === "create" && target.kind !== "Event") {
      const { apiVersion, kind, name } = refOf(target);
      this.kinds.set(`${apiVersion} ${kind}`, { apiVersion, kind });
      const owner = ownerOf(target, this.installation);
      const pipeline = pipelineOf(target, this.installation);
      if (pipeline) {
        if (this.runs.get(`${pipeline.namespace}/${pipeline.name}`)?.uid !== pipeline.uid)
          this.violations.push(`${name} was created before its pipeline was in the log`);
      } else if (!owner || !this.granted.has(keyOf(owner)))
        this.violations.push(`${name} was created with no token in the log`);
    } else if ((method === "delete" || method === "release") && this.undecided.has(this.adopted.get(target.uid)!)) {
      this.violations.push(`${target.name} got a ${method} before its outcome was in the log`);
    }
  }

  private noteCommit(log: string, { body }: Entry) {
    const [type, namespace = "", name = ""] = log.split(".");
    if (type !== "run") return;
    const key = `${namespace}/${name}`;
    if (body.startsWith(TOMBSTONE_PREFIX)) {
      if (this.unsettled.has(key)) this.violations.push(`${key} was removed before it had settled`);
      return void this.runs.delete(key);
    }
    for (const record of (parseJson(body) as unknown as Commit).records) {
      const { event, path, state } = record;
      if (event.type === "accepted") {
        this.runs.set(key, { namespace, name, uid: event.uid, records: [], states: new Map(), settled: false });
        this.unsettled.add(key);
      }
      const run = this.runs.get(key)!;
      if (record.n !== run.records.length) this.violations.push(`record ${record.n} of ${key} is out of place`);
      if (event.type === "succeeded" || event.type === "completed" || event.type === "failed") {
        const decided = keyOf({ uid: run.uid, path, attempt: event.attempt });
        if (this.decided.has(decided)) this.violations.push(`${decided} has two outcomes`);
        this.decided.add(decided);
      }
      if (record.origin) {
        if (this.applied.has(record.origin.sequence))
          this.violations.push(`message ${record.origin.sequence} was applied twice`);
        this.applied.add(record.origin.sequence);
      }
      run.records.push(record);
      run.states.set(path, state);
      if (event.type === "settled") run.settled = this.unsettled.delete(key);
      if (event.type === "tokenGranted") this.latestAttempts.set(`${run.uid} ${path}`, event.attempt);
      const attempt = keyOf({ uid: run.uid, path, attempt: this.latestAttempts.get(`${run.uid} ${path}`) ?? 0 });
      if (event.type === "tokenGranted") this.granted.add(attempt);
      if (event.type === "created") this.adopted.set(event.resource.uid, attempt);
      if (UNDECIDED.test(state)) this.undecided.add(attempt);
      else this.undecided.delete(attempt);
    }
  }

  private noteEvent(event: PublicEvent) {
    const { id, type, data } = event;
    const earlier = this.announced.get(id);
    const run = this.runs.get(`${data.namespace}/${data.name}`);
    const [, uid, record, nth] = /^(.+)\.(\d+)\.(\d+)$/.exec(id) ?? [];
    const isLogged = uid !== undefined && uid === data.uid;
    if (earlier) {
      if (isLogged && !isDeepStrictEqual(earlier, event)) this.violations.push(`${type} ${id} changed when repeated`);
      return;
    }
    this.announced.set(id, event);
    if ("sequence" in data) {
      const other = this.answers.get(data.sequence);
      if (other) this.violations.push(`message ${data.sequence} was answered by ${other.type}, and then by ${type}`);
      else this.answers.set(data.sequence, event);
    }
    if (!isLogged) return;
    if (!run?.records[Number(record)]) this.violations.push(`${type} ${id} came before its commit`);
    const [lastRecord, lastNth] = this.lastEvents.get(uid) ?? [-1, 0];
    const isInOrder = Number(record) === lastRecord ? Number(nth) === lastNth + 1 : Number(record) > lastRecord;
    if (!isInOrder || (lastRecord < 0 && !["dev.sortie.run.accepted", "dev.sortie.run.spawned"].includes(type)))
      this.violations.push(`${type} ${id} is out of order`);
    this.lastEvents.set(uid, [Number(record), Number(nth)]);
  }
}
