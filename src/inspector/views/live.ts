import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "../../client/client.js";
import type { PathQuery, RunQuery } from "../../spec/queries.js";
import type { Given, View } from "../../spec/scene.js";
import type { BriefSummary, Summary } from "../../spec/summary.js";
import { Replays, type Replayed } from "./replays.js";
import { Shared } from "./shared.js";
import { sketchOf } from "./sketch.js";
import { explained, type Source, type ViewQuery } from "./source.js";

/** A live run's log is followed unasked up to this length. Past it, that would take processor time from the run. */
const FOLLOWED_RECORDS = 20_000;
const FOLLOWED_CHILDREN = 3000;
/** How long an answer waits for the log, before it goes with what there is. */
const PATIENCE_MS = { small: 1500, large: 100 };

/** The present of a live run comes from the engine. Its past, and all of a settled run, come from a replay. */
export class LiveSource implements Source {
  readonly engine: { client: Client; shared: Shared };
  private readonly replays: Replays;

  constructor(client: Client) {
    this.engine = { client, shared: new Shared() };
    this.replays = new Replays(client);
  }

  async view(query: ViewQuery): Promise<View> {
    const { client, shared } = this.engine;
    const { namespace, name, path, at } = query;
    const scene =
      at === undefined
        ? await shared.ask(["scene", namespace, name, path], () =>
            client.session.ask((queries) => queries.scene({ namespace, name, path })),
          )
        : null;
    if (scene && !scene.run.settled) return explained(await this.present(scene, query));
    return explained(await this.past(await this.summaryOf(query), query));
  }

  /** The engine would replay a settled run for this, so it is asked only for what needs its store. */
  async given(query: PathQuery): Promise<Given> {
    const summary = await this.summaryOf(query);
    const replayed = summary.settled ? this.replays.of(summary) : undefined;
    const given =
      replayed?.complete && !replayed.stop ? await replayed.thread.call("given", summary.uid, query.path) : undefined;
    return given && !given.unknown ? given : this.engine.client.session.ask((queries) => queries.given(query));
  }

  export(run: RunQuery, signal: AbortSignal): AsyncIterable<Uint8Array> {
    return this.engine.client.export(run, { signal });
  }

  async close(): Promise<void> {
    await Promise.all([this.engine.client.close(), this.replays.close()]);
  }

  private summaryOf({ namespace, name }: RunQuery): Promise<Summary> {
    const { client, shared } = this.engine;
    return shared.ask(["get", namespace, name], () =>
      client.session.ask((queries) => queries.get({ namespace, name })),
    );
  }

  private async present(scene: View, { path, history }: ViewQuery): Promise<View> {
    const summary = scene.run;
    if (!history && (scene.records! > FOLLOWED_RECORDS || summary.counts.total > FOLLOWED_CHILDREN)) return scene;
    const replayed = this.replays.of(summary);
    if (replayed.records < scene.records!) await this.readAWhile(summary);
    if (replayed.stop) return { ...scene, faults: [replayed.stop] };
    const reading = replayed.reading && replayed.records;
    return {
      ...scene,
      reading,
      travel: replayed.records > 0 ? await replayed.thread.call("travel", summary.uid, path) : undefined,
    };
  }

  private async past(summary: Summary, { path, at }: ViewQuery): Promise<View> {
    const replayed = this.replays.of(summary);
    const has = ({ records, reading, stop }: Replayed): boolean =>
      records > 0 && ((at !== undefined && at < records) || (!reading && (!stop || at !== undefined)));
    if (at === undefined || at >= replayed.records) await this.readAWhile(summary);
    // The scrubber's end moves on with the run, though no moment waits for that.
    else
      void this.engine.shared
        .ask(["read", summary.uid], () => this.replays.catchUp(summary, summary.settled))
        .catch(() => {});

    const { thread, records, stop } = replayed;
    // What has been read can be scrubbed already, while the summary stands for the end.
    const view: View = has(replayed)
      ? await thread.call("view", summary.uid, path, at)
      : {
          ...sketchOf(summary, path),
          travel: records > 0 && at === undefined && !stop ? await thread.call("travel", summary.uid, path) : undefined,
        };
    const faults = [...(view.faults ?? []), ...(replayed.stop ? [replayed.stop] : [])];
    const isLoading = view.records === undefined || (summary.settled && !replayed.complete);
    // A parked run's summary says so, and its log cannot.
    const isParked = at === undefined && summary.waiting?.reason === "Parked";
    const execution = isParked && view.execution ? { ...view.execution, waiting: summary.waiting } : view.execution;
    // Of the present at every moment, since it says whether the log can still grow.
    const run = { ...view.run, settled: summary.settled };
    return { ...view, run, execution, faults, reading: isLoading && !replayed.stop ? replayed.records : undefined };
  }

  private async readAWhile(summary: BriefSummary): Promise<void> {
    const isLarge = summary.counts.total > FOLLOWED_CHILDREN;
    const reading = this.replays.catchUp(summary, summary.settled);
    await Promise.race([reading, delay(isLarge ? PATIENCE_MS.large : PATIENCE_MS.small, undefined, { ref: false })]);
  }
}
