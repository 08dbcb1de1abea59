import { checkTimetable } from "../cron.js";
import { checkExpressions } from "../expressions/check.js";
import { containsExpression } from "../expressions/template.js";
import type { JsonObject } from "../json.js";
import { workerOf, type PipelineSpec } from "../pipeline.js";
import { Problem, within } from "../problem.js";
import type { ScheduleSpec } from "../schedule.js";
import { declarationsOf } from "../workflow/inputs.js";
import { atMostOne, checkTaskRules, exactlyOne } from "./rules.js";
import { checkTask, RUN_VARIABLES } from "./task.js";
import { checkCall, checkWorkflow, refuseWhole } from "./workflow.js";

/* Each takes a value that already fits its schema. */

export function checkPipeline(spec: PipelineSpec): void {
  atMostOne(spec as JsonObject, ["replicas", "autoscale"], []);
  const { min = 0, max = min } = spec.autoscale ?? {};
  if (max < min) throw new Problem(`must be at least min, which is ${min}`, ["autoscale", "max"]);
  const worker = workerOf(spec) as JsonObject;
  if ((worker.image ?? worker.pod ?? worker.podTemplate) === undefined)
    throw new Problem("needs one of image, pod or podTemplate");
  checkTaskRules(worker, containsExpression, "Always");
  checkExpressions(worker, RUN_VARIABLES);
}

export function checkSchedule(spec: ScheduleSpec): void {
  checkTimetable(spec);
  const { task, workflow, inputs } = spec;
  const kind = exactlyOne(spec as object as JsonObject, ["task", "workflow", "ref"], []);
  refuseWhole(spec, ["task"]);
  if (inputs !== undefined && kind !== "ref") throw new Problem(`is for ref; put it under ${kind}`, ["inputs"]);
  within(["inputs"], () => checkExpressions(inputs, RUN_VARIABLES));
  if (task) within(["task"], () => checkTask(task as JsonObject, RUN_VARIABLES));
  if (!workflow) return;
  within(["workflow"], () => {
    checkWorkflow(workflow);
    checkCall({}, declarationsOf(workflow.inputs));
  });
}
