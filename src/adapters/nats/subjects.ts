/** The inbox and the events are public, with their subjects and `sortie.get`. The rest may change. */
export const STREAMS = {
  inbox: "SORTIE_INBOX",
  events: "SORTIE_EVENTS",
  log: "SORTIE_LOG",
  summaries: "SORTIE_SUMMARIES",
  catalog: "SORTIE_CATALOG",
  reserve: "SORTIE_RESERVE",
  /** NATS' name for the stream of the bucket below. */
  values: "OBJ_SORTIE_VALUES",
} as const;

export const VALUES_BUCKET = "SORTIE_VALUES";

export const SUBJECTS = {
  submit: (namespace: string): string => `sortie.submit.${namespace}`,
  control: (namespace: string, run: string): string => `sortie.control.${namespace}.${run}`,
  events: (namespace: string, run: string): string => `sortie.events.${namespace}.${run}`,
  get: (namespace: string, run: string): string => `sortie.get.${namespace}.${run}`,
  /** It has the namespace too, so that permissions can keep a team to its own. */
  api: (namespace: string, operation: string): string => `sortie.api.${namespace}.${operation}`,
  log: (log: string): string => `sortie.internal.log.${log}`,
  summary: (namespace: string, run: string): string => `sortie.internal.summary.${namespace}.${run}`,
  catalog: (key: string): string => `sortie.internal.catalog.${key}`,
  reserve: (piece: string): string => `sortie.internal.reserve.${piece}`,
  hints: "sortie.internal.hints",
};

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

/** A name becomes a part of a subject, where a dot, a star or a space would mean something else. */
export function isName(text: unknown): text is string {
  return typeof text === "string" && DNS_LABEL.test(text);
}
