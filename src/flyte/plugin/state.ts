import type { Settings } from "../settings.js";
import type { Types } from "../values/types.js";

/** flytekit writes exactly one of these, and exits with 0 whichever it is. */
export const DOCUMENTS = { outputs: "outputs.pb", error: "error.pb", futures: "futures.pb" };

export interface FlyteState {
  outputs: Types;
  /** What `$SORTIE_FILES` held, where the outputs may have files in them. */
  files?: string;
  /** A raw container's output directory. */
  raw?: string;
  dynamic?: Settings["dynamic"] & { serialization?: string; isLocal: boolean };
}
