// Waits until a shell command succeeds: for a file to land, or for a service to answer.
import { definePlugin, PermanentError, podPlugin } from "sortie/plugin";

/** @typedef {{ until: string }} State */

const SCRIPT = 'until sh -c "$1"; do sleep 1; done';

/** @type {import("sortie").Plugin<State>} */
const poll = definePlugin({
  id: "poll",
  stateVersion: 1,

  build(context) {
    const { until } = context.task.with ?? {};
    if (typeof until !== "string") throw new PermanentError("InvalidPoll", "with.until must be a shell command.");
    // Kubernetes would otherwise take `$(NAME)` and `$$` for its own.
    const command = ["sh", "-c", SCRIPT, "poll", until.split("$").join("$$")];
    const task = { image: "local/busybox:1", ...context.task, command };
    // The pod plugin brings the configured defaults, the template and the labels. This pod needs no files.
    const { resource } = podPlugin.build({ ...context, task, hasStore: false });
    return { resource, state: { until } };
  },

  judge(resource, state, now) {
    const { verdict, active, evidence } = podPlugin.judge(resource, {}, now);
    if (verdict.phase !== "succeeded") return { verdict, active, evidence };
    return { verdict: { phase: "succeeded", outputs: { met: state.until } }, active, evidence };
  },
});

export default poll;
