import { Problem, quote } from "../../spec/problem.js";
import type { LaunchPlan, LaunchPlanSpec } from "../idl/admin/launch_plan_pb.js";
import type { Identifier } from "../idl/core/identifier_pb.js";
import type { TaskTemplate } from "../idl/core/tasks_pb.js";
import type { WorkflowTemplate } from "../idl/core/workflow_pb.js";

/** What nodes refer to, by name: a package has one version of each, and its projects and domains are placeholders. */
export class Library {
  readonly tasks = new Map<string, TaskTemplate>();
  readonly workflows = new Map<string, WorkflowTemplate>();
  readonly plans = new Map<string, LaunchPlanSpec>();

  addTasks(tasks: (TaskTemplate | undefined)[]): this {
    for (const task of tasks) this.tasks.set(nameOf(task?.id), task!);
    return this;
  }

  addWorkflows(workflows: (WorkflowTemplate | undefined)[]): this {
    for (const workflow of workflows) this.workflows.set(nameOf(workflow?.id), workflow!);
    return this;
  }

  addPlan({ id, spec }: LaunchPlan): void {
    nameOf(spec?.workflowId);
    this.plans.set(nameOf(id), spec!);
  }

  task(id: Identifier | undefined): TaskTemplate {
    const task = this.tasks.get(nameOf(id));
    if (task) return task;
    throw new Problem(`the task ${quote(nameOf(id))} is not in the package; import it in place of a reference to it`);
  }

  workflowOf({ workflowId }: LaunchPlanSpec): WorkflowTemplate {
    const workflow = this.workflows.get(nameOf(workflowId));
    if (workflow) return workflow;
    throw new Problem(`the workflow ${quote(nameOf(workflowId))} is not in the package`);
  }
}

export function nameOf(id: Identifier | undefined): string {
  if (!id?.name) throw new Problem("something in it has no name, so it is damaged");
  return id.name;
}
