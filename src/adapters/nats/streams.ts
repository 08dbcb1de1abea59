import { setTimeout as sleep } from "node:timers/promises";
import {
  AckPolicy,
  DeliverPolicy,
  type ConsumerConfig,
  type ConsumerInfo,
  type JsMsg,
  type MsgRequest,
  type StoredMsg,
} from "@nats-io/jetstream";
import { errors, nanos } from "@nats-io/transport-node";
import type { Connection } from "./connection.js";
import { isSilence, isUnheard } from "./errors.js";

/** Messages are up to 1 MiB, and a server cuts off a client that has 64 MiB waiting. */
const BATCH = 48;
const PULL_MS = 10_000;
const PLACEMENT_MS = 500;
const PLACEMENT_TRIES = 10;
const ROUTING_MS = 20;

/** The stream's leader answers, so it is never a replica's stale view. */
export async function storedMessage(
  { manager }: Connection,
  stream: string,
  request: MsgRequest | { seq: number; next_by_subj: string },
): Promise<StoredMsg | undefined> {
  return (await manager.streams.getMessage(stream, request)) ?? undefined;
}

/** A consumer that lasts for one reading, and costs the server no disk. */
export function readerConfig(subject: string | undefined, from: number): Partial<ConsumerConfig> {
  return {
    filter_subject: subject,
    deliver_policy: DeliverPolicy.StartSequence,
    opt_start_seq: from,
    ack_policy: AckPolicy.None,
    mem_storage: true,
    num_replicas: 1,
    inactive_threshold: nanos(10 * 60_000),
  };
}

/** What the stream holds now under that subject or under any, from a sequence on. */
export function scan(
  connection: Connection,
  stream: string,
  subject: string | undefined,
  from: number,
): AsyncGenerator<JsMsg> {
  return pull(connection, stream, readerConfig(subject, from));
}

/**
 * For a minute or two after a server dies, a cluster still picks it to host a consumer with one replica, and the request
 * is never answered. So while none has an answer, another is made, and the first consumer to appear is the one kept.
 */
async function addConsumer(
  { nats, manager: { consumers } }: Connection,
  stream: string,
  config: Partial<ConsumerConfig>,
): Promise<ConsumerInfo> {
  if (config.num_replicas !== 1 || !nats.info?.cluster) return consumers.add(stream, config);
  const requests: Promise<ConsumerInfo>[] = [];
  // The first one's time-out says nothing of the later ones.
  const outlastTimeout = (error: unknown): Promise<never> =>
    error instanceof errors.TimeoutError ? new Promise(() => {}) : Promise.reject(error);
  let kept: ConsumerInfo | undefined;
  try {
    while (!kept && requests.length < PLACEMENT_TRIES) {
      requests.push(consumers.add(stream, config));
      kept = await Promise.race([
        ...requests.map((request) => request.catch(outlastTimeout)),
        sleep(PLACEMENT_MS, undefined, { ref: false }),
      ]);
    }
    return (kept ??= await Promise.any(requests).catch(() => requests.at(-1)!));
  } finally {
    for (const request of requests)
      request.then((info) => info !== kept && consumers.delete(stream, info.name)).catch(() => undefined);
  }
}

/**
 * Makes a consumer and gives its messages: those there are now, or with a signal, all until that is aborted.
 * It throws rather than skip one, so the caller starts again from what it has.
 */
export async function* pull(
  connection: Connection,
  stream: string,
  config: Partial<ConsumerConfig>,
  signal?: AbortSignal,
): AsyncGenerator<JsMsg> {
  const { jetStream, interrupted } = connection;
  const info = await addConsumer(connection, stream, config);
  const consumer = jetStream.consumers.getConsumerFromInfo(info);
  let remaining = signal ? Infinity : info.num_pending;
  let delivered = 0;
  try {
    while (remaining > 0 && !signal?.aborted) {
      interrupted.throwIfAborted();
      const before = delivered;
      const messages = await consumer.fetch({ max_messages: Math.min(BATCH, remaining), expires: PULL_MS });
      const stop = (): void => messages.stop();
      for (const each of [signal, interrupted]) each?.addEventListener("abort", stop);
      try {
        if (signal?.aborted) return;
        for await (const message of messages) {
          if (message.info.deliverySequence !== ++delivered)
            throw new Error(`a message from ${stream} was lost on the way`);
          // What was counted at the start may have been removed since.
          remaining = signal ? remaining : Math.min(remaining - 1, message.info.pending);
          yield message;
          if (remaining === 0) return;
        }
      } catch (error) {
        // A cluster may confirm a consumer before our server knows the way to it. One that has gone shows below.
        if (!isUnheard(error) && !isSilence(error)) throw error;
        await sleep(ROUTING_MS);
      } finally {
        for (const each of [signal, interrupted]) each?.removeEventListener("abort", stop);
        stop();
      }
      if (delivered > before || signal?.aborted) continue;
      interrupted.throwIfAborted();
      const now = await consumer.info();
      if (now.delivered.consumer_seq !== delivered) throw new Error(`a message from ${stream} was lost on the way`);
      if (!signal) remaining = Math.min(remaining, now.num_pending);
    }
  } finally {
    // It goes by itself in the end, if this does not reach the server.
    if (!config.durable_name) consumer.delete().catch(() => undefined);
  }
}
