import { rangesOf } from "../../machines/array/index-set.js";
import { planOf } from "../../machines/array/plan.js";
import { graphIn } from "../../machines/workflow/changes.js";
import type { RunDocument } from "../../spec/document.js";
import type { Queries } from "../../spec/queries.js";
import { reusableNodes, reusableShards } from "../effects/recovery.js";
import { Scopes } from "../effects/scope.js";
import { Run } from "../run/run.js";
import { rootNode } from "../run/unit.js";
import type { Services } from "../services.js";

const MOST_RANGES = 50;

/** Asks the questions that the recovery itself would, of a run that is never logged. */
export async function previewRecovery(
  services: Services,
  earlier: Run,
  document: RunDocument,
): ReturnType<Queries["previewRecovery"]> {
  const { values, definitions, clock } = services;
  const pinned = await definitions.pin(earlier.id.namespace, rootNode(document));
  const run = new Run({ ...earlier.accepted, document, definitions: pinned }, clock.now());
  const [{ root }, { root: twin }] = [run, earlier];
  if (root.is("array")) {
    const items = await new Scopes(values, run).items(root);
    const { size } = planOf(items.fields, items.count, run.accepted.settings.limits);
    const reusable = twin.is("array")
      ? await reusableShards({ values, now: { run, execution: root }, before: { run: earlier, execution: twin } }, size)
      : [];
    const again = Array.from({ length: size }, (_, index) => index).filter((index) => !reusable[index]);
    return { keep: size - again.length, run: again.length, indexes: rangesOf(again, MOST_RANGES) };
  }
  if (!root.is("workflow")) return { keep: 0, run: 1, indexes: [] };
  const reusable = twin.is("workflow")
    ? await reusableNodes({ values, now: { run, execution: root }, before: { run: earlier, execution: twin } })
    : new Map();
  const nodes = [...graphIn(root.context).keys()].filter((name) => !reusable.has(name));
  return {
    keep: [...reusable.values()].filter((end) => end === "Succeeded").length,
    run: nodes.length,
    indexes: [],
    nodes,
  };
}
