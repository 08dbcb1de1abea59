import { definePlugin } from "../../plugins/plugin.js";
import { podPlugin } from "../../plugins/pod/index.js";
import { PLUGIN_ID } from "../settings.js";
import { build } from "./build.js";
import { plan, read } from "./collect.js";
import type { FlyteState } from "./state.js";

/** Flyte's container contract. The pod is an ordinary one, whose outputs are in the data store. */
export const flytePlugin = definePlugin<FlyteState>({
  id: PLUGIN_ID,
  stateVersion: 1,
  build,
  judge: (resource, _state, now) => ({ ...podPlugin.judge(resource, { out: {} }, now), state: undefined }),
  collect: { plan, read },
});
