import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "@prometheus-io/client";
import type { Counter as CounterId, Metrics, Reading, Timing } from "../../actors/ports/metrics.js";
import { COUNTERS, GAUGES, TIMINGS, type Description } from "./catalogue.js";

const BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15];

export class PrometheusMetrics implements Metrics {
  private readonly registry = new Registry();
  private readonly readers = new Set<() => Reading[] | Promise<Reading[]>>();
  /** What was counted since the last scrape. The library would check and hash the labels at each event. */
  private readonly tallies = mapValues(
    COUNTERS,
    ({ label, values = label ? [] : [""] }) => new Map(values.map((value) => [value, 0])),
  );
  private readonly counters = mapValues(COUNTERS, (each) => new Counter(this.optionsOf(each)));
  private readonly histograms = mapValues(
    TIMINGS,
    (each) => new Histogram({ ...this.optionsOf(each), buckets: BUCKETS }),
  );
  private readonly gauges = mapValues(GAUGES, (each) => new Gauge(this.optionsOf(each)));
  private scraping: Promise<string> | undefined;
  private hasProcessMetrics = false;

  count(counter: CounterId, label = "", by = 1): void {
    const tally = this.tallies[counter];
    tally.set(label, (tally.get(label) ?? 0) + by);
  }

  time(timing: Timing, label: string, ms: number): void {
    this.histograms[timing].observe({ [TIMINGS[timing].label!]: label }, ms / 1000);
  }

  gauge(read: () => Reading[] | Promise<Reading[]>, signal?: AbortSignal): void {
    if (signal?.aborted) return;
    this.readers.add(read);
    signal?.addEventListener("abort", () => this.readers.delete(read));
  }

  /** In Prometheus' text format. Scrapes that overlap share one answer. */
  scrape(): Promise<string> {
    return (this.scraping ??= this.render().finally(() => (this.scraping = undefined)));
  }

  private async render(): Promise<string> {
    // They keep a timer running, which an engine that nobody scrapes can do without.
    if (!this.hasProcessMetrics) collectDefaultMetrics({ register: this.registry });
    this.hasProcessMetrics = true;
    const readings = (await Promise.all([...this.readers].map(async (read) => read()))).flat();
    // A gauge that nobody reads is absent, not zero: a standby knows nothing of runs.
    for (const gauge of Object.values(this.gauges)) {
      gauge.reset();
      gauge.remove({});
    }
    this.gauges.leader.set(0);
    for (const [gauge, value, label] of readings) this.gauges[gauge].set(labelsOf(GAUGES[gauge], label), value);
    for (const counter of Object.keys(COUNTERS) as CounterId[]) {
      for (const [label, by] of this.tallies[counter])
        this.counters[counter].inc(labelsOf(COUNTERS[counter], label), by);
      this.tallies[counter].clear();
    }
    return this.registry.metrics();
  }

  private optionsOf({ name, help, label }: Description): ConstructorParameters<typeof Gauge>[0] & { collect?: never } {
    return { name, help, labelNames: label ? [label] : [], registers: [this.registry] };
  }
}

function labelsOf({ label }: Description, value = ""): Record<string, string> {
  return label ? { [label]: value } : {};
}

function mapValues<Key extends string, Value>(
  descriptions: Record<Key, Description>,
  make: (description: Description) => Value,
): Record<Key, Value> {
  const entries = Object.entries<Description>(descriptions).map(([key, each]) => [key, make(each)]);
  return Object.fromEntries(entries) as Record<Key, Value>;
}
