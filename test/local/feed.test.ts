import { expect, test } from "vitest";
import { Feed } from "../../src/adapters/local/feed.js";
import { POD, type Pod } from "../../src/spec/kubernetes.js";

const OURS = { ...POD, labels: { team: "ours" } };

function publish(feed: Feed, count: number, team = "ours") {
  return Array.from({ length: count }, (_, index) =>
    feed.publish("changed", (resourceVersion): Pod => {
      const metadata = { namespace: "default", name: `${team}-${index}`, labels: { team }, resourceVersion };
      return { ...POD, metadata, spec: { containers: [] } };
    }),
  );
}

const firstBatch = async (feed: Feed, version: string) =>
  (await feed.watch(OURS, version, new AbortController().signal)[Symbol.asyncIterator]().next()).value;

test("the pages of a list come from one moment, and a watch goes on from it", async () => {
  const feed = new Feed();
  const ours = publish(feed, 1200);
  const pods = [...publish(feed, 10, "theirs"), ...ours];
  let page = feed.list(() => pods, OURS);
  const { items, version } = page;
  expect(items.length).toBeLessThan(ours.length);
  const [late] = publish(feed, 1);
  pods.push(late!);
  while (page.next) items.push(...(page = feed.list(() => pods, OURS, page.next)).items);

  expect(items).toEqual(ours);
  expect(page.version).toBe(version);
  expect(await firstBatch(feed, version)).toEqual([{ type: "changed", resource: late }]);
  expect(() => feed.list(() => pods, OURS, "expired")).toThrow(expect.objectContaining({ status: 410 }));
});

test("others' changes give a bookmark, and a watch that is too far behind gets a 410", async () => {
  const feed = new Feed();
  const { version } = feed.list(() => [], OURS);
  const [theirs] = publish(feed, 1, "theirs");
  expect(await firstBatch(feed, version)).toEqual([{ type: "bookmark", version: theirs!.metadata.resourceVersion }]);
  publish(feed, 5000);
  await expect(firstBatch(feed, version)).rejects.toMatchObject({ status: 410 });
});
