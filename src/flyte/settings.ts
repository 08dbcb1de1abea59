import type { Types } from "./values/types.js";

export const PLUGIN_ID = "flyte";

/** flytekit gives only a dynamic task this variable, which has what it needs to serialise its workflow. */
export const SERIALIZATION_VARIABLE = "_F_SS_C";

/** The sources of a `--fast` package: a file reference, and where a pod unpacks them. */
export type Sources = { archive: string; directory?: string };

/** What a launch plan or a workflow passes down to every task below it, through dynamic tasks too. */
export type Inherited = {
  interruptible?: boolean;
  serviceAccountName?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ignoreCache?: boolean;
  sources?: Sources;
};

export type SecretRequest = { group: string; key: string; version?: string; asFile?: boolean; variable?: string };

/** The `with` of a task of the plugin. */
export type Settings = {
  /** The task's name in Python. */
  name: string;
  inputs: Types;
  outputs: Types;
  /** For a shard of a map task: the inputs that flytekit wants as lists. */
  mapped?: string[];
  /** For a raw container, which has no flytekit in it. */
  raw?: { inputs: string; outputs: string; format: "json" | "yaml" | "pb" };
  /** For a dynamic task: what its workflow gets. */
  dynamic?: { inherited: Inherited; cacheVersion?: string };
  sources?: Sources;
  secrets?: SecretRequest[];
  /** For a failure handler: Flyte's ids of the nodes, by their names. */
  nodeIds?: Record<string, string>;
};
