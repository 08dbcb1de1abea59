/** Every label's values come from a closed set or from the configuration, never from a run. */
export type Counter =
  | "runsAccepted"
  | "runsSettled"
  | "runsRemoved"
  | "rejections"
  | "hints"
  | "hintsDropped"
  | "hintsRepeated"
  | "sweeps"
  | "strays"
  | "terms"
  | "apiErrors"
  | "retentionErrors";

export type Timing = "commit" | "api";

export type Gauge =
  | "leader"
  | "liveRuns"
  | "queueLength"
  | "queueAge"
  | "watchAge"
  | "poolSize"
  | "poolUsed"
  | "poolWaiting"
  | "natsUp"
  | "natsBytes"
  | "natsLimit"
  | "natsFull"
  | "natsReplicas";

export type Reading = [gauge: Gauge, value: number, label?: string];

/** Recording is an addition in memory. Gauges cost nothing until somebody asks for them. */
export interface Metrics {
  count(counter: Counter, label?: string, by?: number): void;

  time(timing: Timing, label: string, ms: number): void;

  /** Calls `read` at each scrape, until the signal is aborted. */
  gauge(read: () => Reading[] | Promise<Reading[]>, signal?: AbortSignal): void;
}

export const NO_METRICS: Metrics = { count() {}, time() {}, gauge() {} };
