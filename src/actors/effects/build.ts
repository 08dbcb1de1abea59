import type { PluginState } from "../../machines/execution.js";
import { failuresBlamedOn } from "../../machines/task/attempts.js";
import type { BuildContext, Plugin } from "../../plugins/plugin.js";
import { resourcePlugin } from "../../plugins/resource/index.js";
import { DEFAULT_RESOURCE_KINDS, type Config } from "../../spec/config.js";
import { WORKING_DIRECTORY_ANNOTATION } from "../../spec/document.js";
import { PermanentError } from "../../spec/failure.js";
import type { StagePlan } from "../../spec/files.js";
import type { PodTemplate, Resource } from "../../spec/kubernetes.js";
import { renderTask } from "../../spec/render.js";
import { pluginIdOf, type Task } from "../../spec/task.js";
import { messageOf } from "../../spec/text.js";
import type { Job } from "../host/job.js";
import { attemptIdOf, markAsOurs, placeOf, resourceName } from "./identity.js";
import { scopesOf } from "./scope.js";
import { stateToLog } from "./sighting.js";
import { checkStoreAccess } from "./store-guard.js";
import { cachedIndex } from "./substance.js";

export interface Blueprint {
  resource: Resource;
  plugin: PluginState;
  files?: StagePlan;
}

/** From the document to the resource of one attempt. Throws a `PermanentError` where there can be none. */
export async function build(job: Job<"task">, attempt: number): Promise<Blueprint> {
  const { services, run, execution } = job;
  const { context } = execution;
  const template = execution.unit.task!;
  const { document, settings } = run.accepted;
  const plugin = services.plugins.find(pluginIdOf(template)) ?? (await services.plugins.load(pluginIdOf(template)));
  if (!plugin) {
    throw new PermanentError(
      "UnknownPlugin",
      `there is no plugin "${pluginIdOf(template)}"; the plugins are ${services.plugins.ids.join(", ")}`,
    );
  }
  const { scope, inputs } = await scopesOf(job).task(execution);
  const task = { ...renderTask(template, { ...scope, attempt }), inputs };
  const id = attemptIdOf(job, attempt);
  const name = resourceName(id);
  const systemFailures = failuresBlamedOn(context, "system");
  const built = buildWith(plugin, {
    task,
    run: { labels: document.metadata.labels ?? {}, ...run.id },
    name,
    attempt,
    index: context.policy?.cache ? cachedIndex(execution, { ...task, inputs: undefined }) : execution.index,
    failures: context.attempts.slice(0, attempt).map((earlier) => earlier.failure!),
    lastSystemRetry: systemFailures > 0 && systemFailures >= context.policy!.systemRetries,
    defaults: settings.defaults ?? {},
    podTemplate: await podTemplateOf(job, task),
    hasStore: services.dataStore !== undefined,
    view: services.dataStore?.view(placeOf(id)),
  });
  if (plugin.id === resourcePlugin.id) checkKind(built.resource, services.config);
  checkServiceAccounts(built.resource, run.id.namespace, services.config);
  checkStoreAccess(built.resource, services.config);
  const directory = document.metadata.annotations?.[WORKING_DIRECTORY_ANNOTATION];
  const annotations = directory === undefined ? undefined : { [WORKING_DIRECTORY_ANNOTATION]: directory };
  return { ...built, resource: markAsOurs(built.resource, id, name, services.installation, annotations) };
}

function buildWith(plugin: Plugin, context: BuildContext): Blueprint {
  try {
    const { resource, state, files } = plugin.build(context);
    if (!resource.apiVersion || !resource.kind) throw new TypeError("its resource has no apiVersion or kind");
    if (files && !context.hasStore)
      throw new PermanentError("StoreRequired", `plugin "${plugin.id}" needs files; configure a store`);
    return { resource, plugin: stateToLog(plugin, state), files };
  } catch (error) {
    if (error instanceof PermanentError) throw error;
    throw new PermanentError("BuildFailed", `plugin "${plugin.id}": ${messageOf(error)}`);
  }
}

/** `reader` is whose read it is: the same one gets the same template again. */
export async function podTemplateOf(
  { services, run }: Job,
  task: Task,
  reader = run.id.uid,
): Promise<PodTemplate | undefined> {
  const name = task.podTemplate ?? run.accepted.settings.defaults?.podTemplate;
  if (name === undefined || task.resource) return undefined;
  const template = await services.podTemplates.read({ namespace: run.id.namespace, uid: reader }, name);
  if (template || task.podTemplate === undefined) return template;
  throw new PermanentError("PodTemplateNotFound", `the namespace ${run.id.namespace} has no PodTemplate "${name}"`);
}

/** The engine's credentials reach more than a task may borrow. Other plugins are the operator's own choice. */
function checkKind({ apiVersion, kind }: Resource, { resourceKinds = DEFAULT_RESOURCE_KINDS }: Config): void {
  const group = apiVersion.split("/").at(-2) ?? "";
  if (resourceKinds.some((allowed) => allowed.kind === kind && (allowed.group ?? "") === group)) return;
  throw new PermanentError(
    "NotAllowed",
    `resource may create only the kinds in the configuration's resourceKinds, which by default has only a Job; ` +
      `have { ${group && `group: ${group}, `}kind: ${kind} } added`,
  );
}

/** It looks at every depth, since a Job or a custom resource has its pods' accounts wherever it likes. */
export function checkServiceAccounts(value: unknown, namespace: string, { serviceAccounts }: Config): void {
  if (!serviceAccounts || typeof value !== "object" || value === null) return;
  for (const [key, inner] of Object.entries(value)) {
    const isAccount = (key === "serviceAccountName" || key === "serviceAccount") && typeof inner === "string";
    if (!isAccount) checkServiceAccounts(inner, namespace, { serviceAccounts });
    else if (![inner, `${namespace}/${inner}`].some((name) => ["", "default", ...serviceAccounts].includes(name))) {
      throw new PermanentError(
        "NotAllowed",
        `the service account "${inner}" is not among the configuration's serviceAccounts`,
      );
    }
  }
}
