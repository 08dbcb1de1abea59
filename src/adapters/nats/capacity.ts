import { setTimeout as sleep } from "node:timers/promises";
import type { Capacity } from "../../actors/ports/capacity.js";
import type { Logger } from "../../actors/ports/logger.js";
import type { Connection } from "./connection.js";
import { isOutOfRoom } from "./errors.js";
import { STREAMS, SUBJECTS } from "./subjects.js";

const MiB = 1024 * 1024;
const PIECE_BYTES = MiB / 4;
/** The reserve is this share of all else that is stored, between the two bounds. A store below the first has none. */
const RESERVE_SHARE = 0.1;
const [LEAST_RESERVE, MOST_RESERVE] = [MiB, 256 * MiB];
/** Of an account's limit. */
export const FULL_SHARE = 0.85;
const CHECK_MS = 2000;
/** A try that fails fills the store for a moment. So it waits for this much less, or for a limit that may be higher. */
const RETRY_SHARE = 0.95;
const RETRY_MS = 5 * 60_000;

export interface Usage {
  bytes: number;
  /** The account's. A server does not tell a client its own. */
  limit?: number;
}

export async function usageOf({ manager }: Connection, replicas: number): Promise<Usage> {
  const info = await manager.getAccountInfo();
  const tier = (info.tiers as Record<string, typeof info> | undefined)?.[`R${replicas}`];
  const { storage, limits } = tier ?? info;
  // A tier's limit is for each replica, and what it stores is for all of them.
  return { bytes: storage, limit: limits.max_storage > 0 ? limits.max_storage * (tier ? replicas : 1) : undefined };
}

/**
 * A full store would stop the lease, and the commits by which live runs finish. So new work is refused near a limit
 * that is known. For any other limit, a stream of padding holds room in reserve: the first write that is refused gives
 * it up to the live runs, and new work is refused until it has been written again.
 */
export class NatsCapacity implements Capacity {
  private isNearLimit = false;
  /** Set while the reserve is given up, with how things stood when it was last tried for. */
  private spent: { at: number; bytes?: number; limit?: number } | undefined;
  private releasing: Promise<unknown> | undefined;

  private constructor(
    private readonly connection: Connection,
    private readonly logger: Logger,
  ) {}

  static async open(connection: Connection, logger: Logger): Promise<NatsCapacity> {
    const capacity = new NatsCapacity(connection, logger);
    await capacity.check();
    void capacity.keepChecking();
    // A server's own limit changes only with a restart.
    connection.whenReconnected(() => capacity.spent && (capacity.spent.at = 0), new AbortController().signal);
    return capacity;
  }

  get isFull(): boolean {
    return this.isNearLimit || this.spent !== undefined;
  }

  /** For every failure of a publish, and only those: a consumer that cannot be placed has the same code. */
  noteError(error: unknown): void {
    if (!isOutOfRoom(error)) return;
    this.report(() => (this.spent ??= { at: Date.now() }));
    this.releasing ??= this.connection.manager.streams
      .purge(STREAMS.reserve)
      .catch(() => undefined)
      .then(() => sleep(100))
      .finally(() => (this.releasing = undefined));
  }

  private async keepChecking(): Promise<void> {
    while (!this.connection.nats.isClosed()) {
      await sleep(CHECK_MS, undefined, { ref: false });
      await this.check();
    }
  }

  private async check(): Promise<void> {
    const { connection } = this;
    try {
      const { state, config } = await connection.manager.streams.info(STREAMS.reserve);
      const { bytes, limit = Infinity } = await usageOf(connection, config.num_replicas);
      const others = bytes - state.bytes * config.num_replicas;
      this.report(() => (this.isNearLimit = others > limit * FULL_SHARE));
      const { spent } = this;
      if (spent) {
        const hasChanged = others < (spent.bytes ??= others) * RETRY_SHARE || limit > (spent.limit ??= limit);
        if (this.isNearLimit || !(hasChanged || Date.now() - spent.at > RETRY_MS)) return;
        Object.assign(spent, { at: Date.now(), bytes: others, limit });
      }
      const each = others / config.num_replicas;
      const wanted = each < LEAST_RESERVE ? 0 : Math.min(Math.max(each * RESERVE_SHARE, LEAST_RESERVE), MOST_RESERVE);
      // Pieces have subjects of their own, so that two replicas write one reserve between them.
      for (let piece = state.messages; piece * PIECE_BYTES < wanted && !this.releasing; piece++)
        await connection.jetStream.publish(SUBJECTS.reserve(String(piece)), new Uint8Array(PIECE_BYTES));
      if (!this.releasing && this.spent === spent) this.report(() => (this.spent = undefined));
    } catch (error) {
      this.noteError(error);
      await this.releasing;
    }
  }

  private report(change: () => unknown): void {
    const wasFull = this.isFull;
    change();
    if (this.isFull && !wasFull) this.logger.error({}, "NATS is nearly full, so new work is refused");
    if (wasFull && !this.isFull) this.logger.info({}, "NATS has room again");
  }
}
