// Version 2 waits for several commands in turn, so its state holds a list. The migration lets it finish the tasks
// that version 1 started.
import { definePlugin, PermanentError, podPlugin } from "sortie/plugin";

/** @typedef {{ conditions: string[] }} State */

const SCRIPT = 'for condition in "$@"; do until sh -c "$condition"; do sleep 1; done; done';

/** @type {import("sortie").Plugin<State>} */
const poll = definePlugin({
  id: "poll",
  stateVersion: 2,
  migrations: {
    1: (/** @type {{ until: string }} */ { until }) => ({ conditions: [until] }),
  },

  build(context) {
    const conditions = [context.task.with?.until].flat();
    if (!conditions.every((condition) => typeof condition === "string")) {
      throw new PermanentError("InvalidPoll", "with.until must be a shell command, or a list of them.");
    }
    // Kubernetes would otherwise take `$(NAME)` and `$$` for its own.
    const command = ["sh", "-c", SCRIPT, "poll", ...conditions.map((condition) => condition.split("$").join("$$"))];
    const task = { image: "local/busybox:1", ...context.task, command };
    // The pod plugin brings the configured defaults, the template and the labels. This pod needs no files.
    const { resource } = podPlugin.build({ ...context, task, hasStore: false });
    return { resource, state: { conditions } };
  },

  judge(resource, state, now) {
    const { verdict, active, evidence } = podPlugin.judge(resource, {}, now);
    if (verdict.phase !== "succeeded") return { verdict, active, evidence };
    return { verdict: { phase: "succeeded", outputs: { met: state.conditions } }, active, evidence };
  },
});

export default poll;
