import type { Counter, Gauge, Timing } from "../../actors/ports/metrics.js";

export interface Description {
  name: string;
  help: string;
  label?: string;
  /** They start at zero, so that a rule sees the first increase. */
  values?: string[];
}

export const COUNTERS: Record<Counter, Description> = {
  runsAccepted: { name: "sortie_runs_accepted_total", help: "Runs accepted, or started by other runs." },
  runsSettled: {
    name: "sortie_runs_settled_total",
    help: "Runs that have ended and hold nothing.",
    label: "phase",
    values: ["Succeeded", "Failed", "Aborted"],
  },
  runsRemoved: { name: "sortie_runs_removed_total", help: "Runs removed by retention or by request." },
  rejections: { name: "sortie_rejections_total", help: "Submissions and commands refused.", label: "code" },
  hints: { name: "sortie_hints_total", help: "Sightings of our resources." },
  hintsDropped: {
    name: "sortie_hints_dropped_total",
    help: "Batches lost in transit, and hints that a run could not take.",
    label: "reason",
    values: ["lost", "backlog", "loading"],
  },
  hintsRepeated: { name: "sortie_hints_repeated_total", help: "Hints that told a run nothing new." },
  sweeps: { name: "sortie_sweeps_total", help: "Whole lists of a kind that were compared with the log." },
  strays: {
    name: "sortie_stray_resources_total",
    help: "Resources with our labels and no open attempt.",
    label: "action",
    values: ["removed", "reported"],
  },
  terms: { name: "sortie_leader_terms_total", help: "Times that this replica took the lead." },
  apiErrors: {
    name: "sortie_api_errors_total",
    help: "Calls to the cluster that failed.",
    label: "kind",
    values: ["unanswered", "throttled", "server", "refused"],
  },
  retentionErrors: { name: "sortie_retention_errors_total", help: "Steps of retention that failed." },
};

export const TIMINGS: Record<Timing, Description> = {
  commit: { name: "sortie_commit_seconds", help: "From a write to a log to its acknowledgement.", label: "log" },
  api: { name: "sortie_api_seconds", help: "Calls to the cluster.", label: "call" },
};

export const GAUGES: Record<Gauge, Description> = {
  leader: { name: "sortie_leader", help: "1 while this replica holds the lease." },
  liveRuns: { name: "sortie_live_runs", help: "Runs that have not settled.", label: "phase" },
  queueLength: { name: "sortie_queue_length", help: "Inbox messages, pending runs, waiting calls.", label: "queue" },
  queueAge: { name: "sortie_queue_age_seconds", help: "Of the oldest inbox message or pending run.", label: "queue" },
  watchAge: { name: "sortie_watch_age_seconds", help: "Since the quietest watch showed life." },
  poolSize: { name: "sortie_pool_size", help: "Tokens in all.", label: "pool" },
  poolUsed: { name: "sortie_pool_used", help: "Tokens held.", label: "pool" },
  poolWaiting: { name: "sortie_pool_waiting", help: "Tokens asked for.", label: "pool" },
  natsUp: { name: "sortie_nats_up", help: "1 while JetStream answers this replica." },
  natsBytes: { name: "sortie_nats_storage_bytes", help: "What the NATS account stores." },
  natsLimit: { name: "sortie_nats_storage_limit_bytes", help: "The account's limit, where it has one." },
  natsFull: { name: "sortie_nats_full", help: "1 while new work is refused for lack of room." },
  natsReplicas: { name: "sortie_nats_replicas", help: "Of the log: wanted, and up to date.", label: "state" },
};
