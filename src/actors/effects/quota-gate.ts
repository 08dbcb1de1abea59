import { stringifyJson } from "../../spec/json.js";
import type { PodSpec, Resource } from "../../spec/kubernetes.js";
import { backoff } from "../backoff.js";
import { sleep, type Clock } from "../ports/clock.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 10_000;
/** Between two tries in one namespace, however many sizes of pod are waiting there. */
const SPACING_MS = 20;

/** Creates of one size that a quota has refused. Only the first of them asks the API server. */
interface Line {
  message: string;
  refusals: number;
  /** In order, each with what ends its wait. */
  tickets: Map<Ticket, () => void>;
  /** Ends the first one's pause early. */
  nudge?: AbortController;
}

interface Namespace {
  lines: Map<string, Line>;
  nextTryAt: number;
}

export interface Ticket {
  /** The quota's latest words. */
  readonly message: string;
  /** Resolves when it is this one's turn to try, or the signal is aborted. */
  turn(signal: AbortSignal): Promise<void>;
  refused(message: string): void;
  leave(): void;
}

/** What a quota counts of a resource. A small pod is in another line than a large one, and so not behind it. */
function sizeOf({ kind, spec }: Resource): string {
  const {
    containers = [],
    initContainers = [],
    priorityClassName,
    resources,
  } = (kind === "Pod" ? spec : {}) as Partial<PodSpec>;
  return stringifyJson([
    kind,
    priorityClassName,
    resources,
    [...containers, ...initContainers].map((each) => each.resources),
  ]);
}

/** Where creates wait out a full ResourceQuota, at a cost to the API server that does not grow with their number. */
export class QuotaGate {
  private readonly namespaces = new Map<string, Namespace>();

  constructor(private readonly clock: Clock) {}

  hasWaiters(namespace: string): boolean {
    return this.namespaces.has(namespace);
  }

  /** A ticket, where others of its size are waiting already. */
  joinIfWaiting(resource: Resource): Ticket | undefined {
    const line = this.namespaces.get(resource.metadata.namespace!)?.lines.get(sizeOf(resource));
    return line && this.join(resource, line.message);
  }

  join(resource: Resource, message: string): Ticket {
    const name = resource.metadata.namespace!;
    const size = sizeOf(resource);
    const namespace = this.namespaces.get(name) ?? { lines: new Map<string, Line>(), nextTryAt: 0 };
    const line = namespace.lines.get(size) ?? { message, refusals: 1, tickets: new Map() };
    this.namespaces.set(name, namespace);
    namespace.lines.set(size, line);
    const ticket: Ticket = {
      get message() {
        return line.message;
      },
      turn: (signal) => this.turn(namespace, line, ticket, signal),
      refused(latest) {
        line.message = latest;
        line.refusals++;
      },
      leave: () => {
        if (firstOf(line) === ticket) line.refusals = 0;
        line.tickets.delete(ticket);
        line.tickets.get(firstOf(line)!)?.();
        if (line.tickets.size === 0) namespace.lines.delete(size);
        if (namespace.lines.size === 0) this.namespaces.delete(name);
      },
    };
    line.tickets.set(ticket, () => undefined);
    return ticket;
  }

  /** One of our pods there has ended, so the quota is about to have room. */
  nudge(namespace: string): void {
    for (const line of this.namespaces.get(namespace)?.lines.values() ?? []) {
      line.refusals = Math.min(line.refusals, 1);
      line.nudge?.abort();
    }
  }

  private async turn(namespace: Namespace, line: Line, ticket: Ticket, signal: AbortSignal): Promise<void> {
    const woken = new AbortController();
    const wake = (): void => woken.abort();
    signal.addEventListener("abort", wake);
    if (firstOf(line) !== ticket && !signal.aborted) {
      await new Promise((resolve) => {
        woken.signal.addEventListener("abort", resolve);
        line.tickets.set(ticket, wake);
      });
    } else if (line.refusals > 0 && !signal.aborted) {
      line.nudge = woken;
      await sleep(this.clock, backoff(line.refusals - 1, FIRST_PAUSE_MS, LONGEST_PAUSE_MS), woken.signal);
      const now = this.clock.now();
      namespace.nextTryAt = Math.max(now, namespace.nextTryAt) + SPACING_MS;
      await sleep(this.clock, namespace.nextTryAt - now, signal);
    }
    signal.removeEventListener("abort", wake);
  }
}

function firstOf(line: Line): Ticket | undefined {
  return line.tickets.keys().next().value;
}
