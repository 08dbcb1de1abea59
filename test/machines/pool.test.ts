import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createActor } from "xstate";
import { FairQueue, type Request } from "../../src/machines/pool/fair-queue.js";
import { poolMachine, type PoolEvent } from "../../src/machines/pool/machine.js";
import type { PoolConfig } from "../../src/spec/config.js";
import { explore } from "./support.js";

describe("the pool machine", () => {
  const claim = (tokens: number) => ({ namespace: "team", run: "job", tokens });
  const granted = (tokens: number) => ({ type: "granted", claim: claim(tokens) }) as const;
  const released = (tokens: number) => ({ type: "released", claim: claim(tokens) }) as const;
  const resized = (size: number) => ({ type: "resized", size }) as const;
  const given = (...held: number[]) => ({
    when(event: PoolEvent) {
      const actor = createActor(poolMachine, { input: { size: 4, held: held.map(claim) } }).start();
      actor.send(event);
      return [actor.getSnapshot().value, actor.getSnapshot().context.used];
    },
  });

  test("grants what fits, and nothing else", () => {
    expect(given(1, 1).when(granted(2))).toEqual(["Full", 4]);
    expect(given(1, 1).when(granted(3))).toEqual(["Available", 2]);
  });

  test("drains when it is made smaller than what is held", () => {
    expect(given(3).when(resized(1))).toEqual(["Draining", 3]);
    expect(given(3, 2).when(granted(1))).toEqual(["Draining", 5]);
    expect(given(3, 2).when(released(2))).toEqual(["Available", 3]);
  });

  test("is in the state that its numbers say, over every state and transition of the definition", () => {
    const { snapshots, missed } = explore(poolMachine, {
      inputs: [{ size: 2, held: [] }],
      events: ({ context }) => [
        granted(1),
        granted(2),
        ...[0, 1, 3].map(resized),
        ...(context.used ? [released(1)] : []),
      ],
      key: ({ context }) => [context.size, context.used],
    });
    expect(missed).toEqual([]);
    for (const { value, context } of snapshots)
      expect(value).toBe(["Available", "Full", "Draining"][Math.sign(context.used - context.size) + 1]);
  });
});

describe("the fair queue", () => {
  const IDLE = new Map<string, number>();

  /** A key such as `ax1` is the namespace, the run, and a number. */
  const request = (key: string, more: Partial<Request> = {}) => ({
    key,
    namespace: key[0]!,
    run: key[1]!,
    tokens: 1,
    priority: 0,
    ...more,
  });
  const many = (run: string, count: number) => Array.from({ length: count }, (_, at) => request(`${run}${at}`));

  function queueOf(requests: Request[], shares?: PoolConfig["namespaces"]) {
    const queue = new FairQueue(shares);
    for (const each of requests) queue.add(each);
    return queue;
  }

  /** As a pool of one would: each has ended before the next is served. */
  const serve = (queue: FairQueue, count: number) =>
    Array.from({ length: count }, () => {
      const next = queue.peek(IDLE)!;
      queue.serve(next);
      return next.key;
    });
  const namespacesOf = (keys: string[]) =>
    keys
      .map((key) => key[0])
      .sort((a, b) => a!.localeCompare(b!))
      .join("");

  test("serves the highest priority, then each run in turn, and a run's oldest first", () => {
    const queue = queueOf([
      request("aw0", { priority: -1 }),
      ...many("ax", 3),
      request("ay0"),
      request("az0", { priority: 1 }),
    ]);
    expect(serve(queue, 6)).toEqual(["az0", "ax0", "ay0", "ax1", "ax2", "aw0"]);
  });

  test("gives priority no say between namespaces", () => {
    expect(queueOf([request("ax0", { priority: 9 }), request("bx0")]).peek(new Map([["a", 1]]))!.key).toBe("bx0");
  });

  test("shares a single token out in time, by weight", () => {
    expect(namespacesOf(serve(queueOf([...many("ax", 9), ...many("bx", 9)], { a: { weight: 3 } }), 8))).toBe(
      "aaaaaabb",
    );
  });

  test("gives a namespace nothing for the time that it was idle", () => {
    const queue = queueOf(many("ax", 30));
    serve(queue, 20);
    for (const each of many("bx", 9)) queue.add(each);
    expect(namespacesOf(serve(queue, 5))).toBe("aabbb");
  });

  test("passes over a namespace at its cap", () => {
    const queue = queueOf([request("ax0"), request("bx0")], { a: { cap: 1 } });
    expect(
      queue.peek(
        new Map([
          ["a", 1],
          ["b", 5],
        ]),
      )!.key,
    ).toBe("bx0");
  });

  test("keeps the turn for a request that waits for room, until it leaves", () => {
    const [large, busy] = [request("ax0", { tokens: 4 }), new Map([["a", 1]])];
    const queue = queueOf([large, request("bx0")]);
    queue.saveFor(large);
    expect(queue.peek(busy)).toBe(large);
    queue.remove(large);
    expect(queue.peek(busy)!.key).toBe("bx0");
  });

  test("takes more priorities than a call can have arguments", () => {
    const queue = queueOf(Array.from({ length: 200_000 }, (_, priority) => request(`ax${priority}`, { priority })));
    expect(serve(queue, 2)).toEqual(["ax199999", "ax199998"]);
  });

  test("reads no more of a long queue than is asked of its order", () => {
    const read = new Set<string>();
    const spied = (each: Request) => new Proxy(each, { get: (_, field) => (read.add(each.key), (each as any)[field]) });
    const queue = queueOf([...many("ax", 1000), ...many("ay", 1000)].map(spied));
    read.clear();
    const [first, second, third] = queue.order(IDLE);
    expect([first!.key, second!.key, third!.key]).toEqual(["ax0", "ay0", "ax1"]);
    expect(read.size).toBe(3);
  });

  test("foretells the order in which it serves", async () => {
    const anyRequest = fc.record({
      namespace: fc.constantFrom("a", "b", "constructor"),
      run: fc.constantFrom("x", "y"),
      tokens: fc.integer({ min: 1, max: 3 }),
      priority: fc.integer({ min: -2, max: 2 }),
    });
    const foretells = (requests: Omit<Request, "key">[], servedBefore: number) => {
      const queue = queueOf(
        requests.map((each, at) => ({ ...each, key: String(at) })),
        { a: { weight: 2 } },
      );
      serve(queue, Math.min(servedBefore, requests.length));
      const used = new Map<string, number>();
      for (const foretold of Array.from(queue.order(IDLE))) {
        expect(queue.peek(used)).toBe(foretold);
        queue.serve(foretold);
        used.set(foretold.namespace, (used.get(foretold.namespace) ?? 0) + foretold.tokens);
      }
      expect(queue.peek(used)).toBeUndefined();
    };
    await fc.assert(fc.property(fc.array(anyRequest, { maxLength: 20, size: "max" }), fc.nat(5), foretells), {
      seed: 1,
    });
  });
});
