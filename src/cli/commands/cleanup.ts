import { systemClock } from "../../adapters/clock.js";
import { SortieError } from "../../client/errors.js";
import { checkName } from "../../client/names.js";
import { plural } from "../../client/wording.js";
import type { CleanupOptions, CleanupReport } from "../../spec/queries.js";
import { EXIT } from "../failure.js";
import { stderr, type Line } from "../terminal/output.js";
import { heading, table } from "../terminal/table.js";
import { show, withClient, type Globals } from "./shared.js";

interface CleanupFlags extends Globals, CleanupOptions {
  kubeconfig?: string;
  installation?: string;
}

export async function cleanup(options: CleanupFlags): Promise<number> {
  const { kubeconfig, installation, dryRun, finalizers } = options;
  if (installation !== undefined && kubeconfig === undefined)
    throw new SortieError("Invalid", "--installation goes with --kubeconfig. An engine cleans up only its own.");
  const report =
    kubeconfig === undefined
      ? await withClient(options, (client) => client.cleanup({ dryRun, finalizers }))
      : await cleanWithoutEngine(options);
  show(options, report, () => reportView(report, dryRun));
  for (const { kind, namespace, error } of report.unlisted)
    stderr.print([
      ["yellow", "warning: "],
      `Could not list the kind ${kind}${namespace ? ` in ${namespace}` : ""}: ${error}`,
    ]);
  return report.unlisted.length > 0 || report.resources.some((each) => each.error) ? EXIT.failed : EXIT.ok;
}

/** With no log to ask, nothing tells a dead installation from a live one, so the user has to name it. */
async function cleanWithoutEngine(options: CleanupFlags): Promise<CleanupReport> {
  const { kubeconfig, installation, namespace, dryRun } = options;
  if (installation === undefined && !dryRun)
    throw new SortieError(
      "Invalid",
      "Name the installation with --installation ID. --dry-run shows which have something left.",
    );
  if (installation !== undefined && !/^[\w.-]{1,63}$/.test(installation))
    throw new SortieError("Invalid", "An installation's id is the value of its label sortie.dev/installation.");
  const namespaces = namespace === undefined ? undefined : [checkName("namespace", namespace)];
  const [{ connectKubernetes }, { cleanUp }] = await Promise.all([
    import("../../adapters/kubernetes/index.js"),
    import("../../actors/cleanup.js"),
  ]);
  const cluster = await connectKubernetes({ kubeconfig }).catch((error: Error) => {
    throw new SortieError("Unavailable", error.message);
  });
  try {
    return await cleanUp(
      { cluster, clock: systemClock, installation, namespaces, standingOf: async () => "unknown" },
      options,
    );
  } finally {
    await cluster.close();
  }
}

function reportView({ resources }: CleanupReport, dryRun: boolean | undefined): Line[] {
  if (resources.length === 0) return ["There is nothing to clean up."];
  const outcomes = dryRun
    ? { delete: "would delete", release: "would release" }
    : { delete: "deleted", release: "released" };
  const rows = resources.map(({ namespace, kind, name, installation, standing, action, error }) => [
    namespace,
    kind,
    name,
    installation,
    standing,
    error === undefined ? outcomes[action] : `could not ${action}: ${error}`,
  ]);
  const done = plural(resources.filter((each) => each.error === undefined).length, "resource");
  return [
    ...table([heading("NAMESPACE", "KIND", "NAME", "INSTALLATION", "RUN", "OUTCOME"), ...rows]),
    "",
    dryRun ? `${done} to clean up. Nothing was changed.` : `Cleaned up ${done}.`,
  ];
}
