import type { Clock } from "../../src/actors/ports/clock.js";
import {
  DEPLOYMENT,
  POD,
  RUN_UID_LABEL,
  VERSION_LABEL,
  type Deployment,
  type Pod,
  type Resource,
} from "../../src/spec/kubernetes.js";
import { refOf, type FakeApi } from "./fake-api.js";
import type { FakeCluster } from "./fake-cluster.js";
import { hasEnded } from "./fates.js";

export const isPipelines = ({ kind, metadata }: Resource) =>
  kind === DEPLOYMENT.kind && !!metadata.labels?.[VERSION_LABEL];

/** The fake cluster's controller for the Deployments of pipelines. It replaces all of a template's pods at once. */
export class FakeDeployments {
  /** Off, it does nothing until the next change. */
  isOn = true;
  /** By the run's uid, which is what their selectors have. Each pod has the template that it was made from. */
  private readonly families = new Map<string, { deployment: Resource; pods: Map<Pod, string> }>();
  private readonly due = new Set<string>();
  private made = 0;

  constructor(
    private readonly cluster: FakeCluster,
    private readonly api: FakeApi,
    clock: Clock,
  ) {
    api.onChange = (resource) => {
      if (!resource.metadata.labels?.[VERSION_LABEL]) return;
      const run =
        (resource as Deployment).spec?.selector?.matchLabels[RUN_UID_LABEL] ?? resource.metadata.labels[RUN_UID_LABEL]!;
      if (isPipelines(resource))
        this.families.set(run, { pods: new Map(), ...this.families.get(run), deployment: resource });
      if (this.due.has(run) || !this.families.has(run)) return;
      this.due.add(run);
      clock.soon(() => this.reconcile(run));
    };
  }

  private reconcile(run: string) {
    this.due.delete(run);
    if (!this.isOn) return;
    const { cluster, api } = this;
    const { deployment: last, pods } = this.families.get(run)!;
    const deployment = api.get(refOf(last)) as Deployment | undefined;
    const template = JSON.stringify(deployment?.spec.template);
    let room = deployment && !deployment.metadata.deletionTimestamp ? deployment.spec.replicas : 0;
    for (const [made, its] of pods) {
      const pod = api.get(refOf(made)) as Pod | undefined;
      if (!pod) pods.delete(made);
      else if (its !== template || hasEnded(pod) || pod.metadata.deletionTimestamp || room-- <= 0)
        cluster.remove(refOf(pod));
    }
    for (; room > 0; room--) {
      const { metadata, spec } = deployment!.spec.template;
      const { namespace, name } = deployment!.metadata;
      pods.set(
        cluster.add({ ...POD, metadata: { ...metadata, namespace, name: `${name}-${++this.made}` }, spec }) as Pod,
        template,
      );
    }
    if (deployment?.metadata.deletionTimestamp && pods.size === 0) cluster.vanish(refOf(deployment));
  }
}
