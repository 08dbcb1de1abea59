import { assertEvent, assign, not, setup } from "xstate";

/** Tokens that one attempt holds or asks for. */
export interface Claim {
  namespace: string;
  run: string;
  tokens: number;
}

export interface PoolContext {
  size: number;
  used: number;
  usedBy: ReadonlyMap<string, number>;
}

export type PoolEvent = { type: "granted" | "released"; claim: Claim } | { type: "resized"; size: number };

function count(
  { used, usedBy }: Omit<PoolContext, "size">,
  namespace: string,
  change: number,
): Omit<PoolContext, "size"> {
  const next = new Map(usedBy).set(namespace, (usedBy.get(namespace) ?? 0) + change);
  if (next.get(namespace) === 0) next.delete(namespace);
  return { used: used + change, usedBy: next };
}

/** Decides whether a claim fits. Whose turn it is, is for the fair queue to say. */
export const poolMachine = setup({
  types: {} as { input: { size: number; held: Claim[] }; context: PoolContext; events: PoolEvent },
  guards: {
    fits: ({ context, event }) => event.type === "granted" && context.used + event.claim.tokens <= context.size,
    hasRoom: ({ context }) => context.used < context.size,
    isOverdrawn: ({ context }) => context.used > context.size,
  },
  actions: {
    count: assign(({ context, event }) => {
      assertEvent(event, ["granted", "released"]);
      const { namespace, tokens } = event.claim;
      return count(context, namespace, event.type === "granted" ? tokens : -tokens);
    }),
    resize: assign(({ event }) => {
      assertEvent(event, "resized");
      return { size: event.size };
    }),
  },
}).createMachine({
  id: "pool",
  context: ({ input }) => ({
    size: input.size,
    ...input.held.reduce((usage, claim) => count(usage, claim.namespace, claim.tokens), {
      used: 0,
      usedBy: new Map(),
    } as Omit<PoolContext, "size">),
  }),
  initial: "Available",
  on: { released: { actions: "count" }, resized: { actions: "resize" } },
  states: {
    Available: {
      on: { granted: { guard: "fits", actions: "count" } },
      always: { guard: not("hasRoom"), target: "Full" },
    },
    Full: {
      always: [
        { guard: "hasRoom", target: "Available" },
        { guard: "isOverdrawn", target: "Draining" },
      ],
    },
    // It was made smaller than what is held. Nothing is taken back: the holders finish.
    Draining: { always: { guard: not("isOverdrawn"), target: "Full" } },
  },
});
