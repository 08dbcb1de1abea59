const KIB = 1024;
const MIB = 1024 * KIB;

export const LIMITS = {
  /** As written, and again as JSON once aliases are expanded. */
  documentBytes: 512 * KIB,
  documentDepth: 64,
  /** What a workflow's nodes take from its templates, counted for each node. */
  borrowedBytes: 16 * MIB,
  /** A file of several documents. */
  fileBytes: 8 * MIB,
  /** Any other YAML or JSON, such as a pod. Kubernetes stores no larger object. */
  valueBytes: 2 * MIB,
  expressionCharacters: 10_000,
  /** For all the expressions that are evaluated together. */
  expressionSteps: 5_000_000,
  outputBytes: 64 * MIB,
  /** Of all the shards of an array together. */
  arrayOutputBytes: 256 * MIB,
  /** Larger outputs are stored, and the log refers to them. */
  inlineOutputBytes: 32 * KIB,
  pluginStateBytes: 16 * KIB,
  /** One uploaded part of an array's items. */
  itemPartBytes: 512 * KIB,
  shards: 1_000_000,
  /** Of one pipeline. */
  workers: 10_000,
  backfillParallelism: 100,
  /** Of one run, with every node and shard. */
  executions: 2_000_000,
  /** Of workflows and arrays within each other, across child runs too. */
  executionDepth: 32,
  /** A dynamic step's workflow with the definitions that it uses, as JSON. */
  pinnedBytes: 700 * KIB,
  /** For each of the two budgets. It keeps a summary within one NATS message. */
  retries: 100,
  /** What is kept of a failed attempt's logs where there is no data store. */
  logTailBytes: 64 * KIB,
  messageCharacters: 2000,
} as const;
