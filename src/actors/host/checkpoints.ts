import { stringifyJson } from "../../spec/json.js";
import { ENTRY_BYTES } from "../ports/journal.js";
import type { Checkpointed } from "../run/records.js";
import type { Run } from "../run/run.js";
import { checkpointOf, hasCheckpoints } from "../run/snapshot.js";

const RECORDS_BETWEEN = 8;
/** Keeps the snapshots of a large document to a third of its log. */
const BYTES_BETWEEN_PER_BYTE = 2;
/** For the rest of the record and of the commit. */
const ENVELOPE_BYTES = 1024;

/** A checkpoint's position among the records, and a revision from which reading gives its commit first. */
export interface Mark {
  n: number;
  revision: number;
}

/** Decides when a run's log gets a checkpoint, and which one its commits name as the place to start loading. */
export class Checkpoints {
  private latest: Mark | undefined;
  private bytesOwed = 0;
  private awaited: Mark | undefined;

  constructor(
    private readonly run: Run,
    private start?: Mark,
  ) {
    this.latest = start;
  }

  /** Call it for each commit, even one with no records. Gives the event to end it with, where one is due. */
  due(commitBytes: number, revision: number, announced: number): Checkpointed | undefined {
    const named = this.start;
    this.startFor(announced);
    const { run, latest, start } = this;
    this.bytesOwed -= commitBytes;
    // With no records, no commit would name the one that has just begun to serve.
    const from = commitBytes === 0 ? named : latest;
    const isDue = latest === start && run.length - (from?.n ?? 0) >= RECORDS_BETWEEN && this.bytesOwed <= 0;
    if (!isDue || !hasCheckpoints(run) || run.root.status.outcome) return undefined;
    const checkpoint = checkpointOf(run);
    const bytes = Buffer.byteLength(stringifyJson(checkpoint));
    if (commitBytes + bytes + ENVELOPE_BYTES > ENTRY_BYTES) return undefined;
    // One that comes late has paid for the next.
    this.bytesOwed = Math.max(this.bytesOwed + bytes * BYTES_BETWEEN_PER_BYTE, 0);
    this.latest = { n: run.length, revision: revision + 1 };
    return checkpoint;
  }

  /** A checkpoint serves only once the events of the records before it are out, since loading will not see those. */
  startFor(announced: number): number | undefined {
    if (this.latest && this.latest.n <= announced) this.start = this.latest;
    return this.start?.revision;
  }

  /** True once for each checkpoint that waits for events to go out. */
  takeWaiting(): boolean {
    const isNew = this.latest !== this.start && this.latest !== this.awaited;
    this.awaited = this.latest;
    return isNew;
  }
}
