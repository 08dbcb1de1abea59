import { JetStreamApiCodes, JetStreamApiError, JetStreamError } from "@nats-io/jetstream";
import { errors } from "@nats-io/transport-node";
import { messageOf } from "../../spec/text.js";

/** From a replicated stream, also while another write to the subject is still in flight. */
export const CONTENDED = JetStreamApiCodes.StreamWrongLastSequenceUnknown;
const NO_RESPONDERS = 503;

/** The client wraps an error once for each layer that it passes. */
function within<Kind extends Error>(error: unknown, kind: abstract new (...args: never[]) => Kind): Kind | undefined {
  if (error instanceof kind) return error;
  return error instanceof Error ? within(error.cause, kind) : undefined;
}

export function isFromNats(error: unknown): boolean {
  return [JetStreamApiError, JetStreamError, ...Object.values(errors)].some((kind) => within<Error>(error, kind));
}

/** JetStream's own code for an error, if JetStream has answered. */
export function apiCodeOf(error: unknown): number | undefined {
  return within(error, JetStreamApiError)?.code;
}

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return codes.includes(apiCodeOf(error)!);
}

/** The subject was not at the sequence that a write expected, or another write to it is in flight. */
export function isWrongSequence(error: unknown): boolean {
  return hasCode(error, JetStreamApiCodes.StreamWrongLastSequence, CONTENDED);
}

/** The account, the server or the disk has no room for a write. */
export function isOutOfRoom(error: unknown): boolean {
  return hasCode(error, 10002, 10023) || /no space left/.test(messageOf(error));
}

/** Nothing listens on the subject of a request, or of a pull. */
export function isUnheard(error: unknown): boolean {
  if (error instanceof JetStreamError) return "code" in error && error.code === NO_RESPONDERS;
  return within(error, errors.NoRespondersError) !== undefined;
}

/** A pull has heard nothing for a while. The client says so too when it has every message and its reader is slow. */
export function isSilence(error: unknown): boolean {
  return error instanceof JetStreamError && error.message === "heartbeats missed";
}

export function isDenied(error: unknown): boolean {
  return within(error, errors.PermissionViolationError) !== undefined;
}

export function isTooLarge(error: unknown): boolean {
  return error instanceof errors.InvalidArgumentError && error.message.includes("max_payload");
}

/** The client says "jetstream is not enabled" of every request that nothing hears, as during an election. */
export function faultOf(error: unknown): string {
  return messageOf(within(error, errors.NoRespondersError) ?? error);
}
