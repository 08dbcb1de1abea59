import * as z from "zod";
import {
  annotations,
  dnsLabel,
  env,
  kubernetesObject,
  labels,
  nodeSelector,
  positiveDuration,
  resources,
  tolerations,
} from "./fields.js";
import { jetStreamName } from "./pipeline.js";

const placement = z
  .strictObject({
    nodeSelector: nodeSelector.describe("Labels that the node must have."),
    tolerations: tolerations.describe("Taints that the pod accepts."),
    affinity: kubernetesObject().describe("As in a PodSpec."),
  })
  .partial();

const podDefaults = z
  .strictObject({
    labels: labels.describe("Labels of every pod."),
    annotations: annotations.describe("Annotations of every pod."),
    env: env.describe("A map, or Kubernetes' list form with `valueFrom`."),
    resources: resources.describe("The primary container's requests and limits."),
    tolerations: tolerations.describe("Taints that every pod accepts."),
    podTemplate: z.string().describe("Used in each namespace that has a PodTemplate of this name."),
    interruptible: placement.describe("Where an interruptible attempt runs."),
    onDemand: placement.describe("Where every other attempt runs."),
  })
  .partial();

const directoryStore = z.strictObject({
  path: z.string().min(1).describe("Where the engine sees the directory."),
  volume: kubernetesObject().optional().describe("The volume source through which pods see it. Needed on Kubernetes."),
});

const httpUrl = z.url({ protocol: /^https?$/, error: "must be an http or https URL" });

const s3Store = z.strictObject({
  bucket: z.string().min(1).describe("The bucket's name."),
  prefix: z.string().optional().describe("What every key starts with."),
  region: z.string().optional().describe("The bucket's region."),
  endpoint: httpUrl.optional().describe("The server, where it is not Amazon's."),
  podEndpoint: httpUrl.optional().describe("Where pods reach the server, if not at `endpoint`."),
  podSecret: z.string().optional().describe("A Secret in each namespace with that namespace's own AWS_* variables."),
});

const pool = z.strictObject({
  size: z.int().min(0).describe("How many tokens it has."),
  namespaces: z
    .record(
      dnsLabel,
      z
        .strictObject({
          weight: z.number().positive().describe("The namespace's share, relative to the others."),
          cap: z.int().min(0).describe("The most tokens that it holds at once."),
        })
        .partial(),
    )
    .optional()
    .describe("A namespace has weight 1 and no cap unless it is listed."),
});

const resourceKind = z.strictObject({
  group: z.string().optional().describe("Its API group, with no version. Default: the core group."),
  kind: z.string().min(1).describe("Such as `RayJob`."),
  plural: z.string().min(1).optional().describe("Its name in RBAC rules. Default: the kind in lower case, with an s."),
});

export const DEFAULT_RESOURCE_KINDS: z.infer<typeof resourceKind>[] = [{ group: "batch", kind: "Job" }];

const kubectl = z
  .strictObject({
    enabled: z.boolean().describe("False leaves them to another installation. Default true."),
    events: z.boolean().describe("Records a Kubernetes Event at each change of a resource's phase. Default false."),
  })
  .partial();

export const configSchema = z
  .strictObject({
    defaults: podDefaults.describe("What a pod gets where its task says nothing."),
    logLinks: z
      .array(
        z.strictObject({ name: z.string().describe("The link's text."), url: z.string().describe("Where it leads.") }),
      )
      .describe("Links shown with each attempt. `url` holds expressions."),
    namespaces: z.array(dnsLabel).describe("The namespaces that runs may use. Default: any."),
    serviceAccounts: z.array(z.string()).describe("Those that pods may use, as NAME or NAMESPACE/NAME. Default: any."),
    resourceKinds: z.array(resourceKind).describe("What a task's `resource` may create. Default: only a Job."),
    kubectl: kubectl.describe("Sortie's custom resources, where their CRDs are installed."),
    store: z
      .strictObject({ directory: directoryStore.describe("A directory."), s3: s3Store.describe("An S3 bucket.") })
      .partial()
      .describe("The data store: one of `directory` and `s3`."),
    allowStoreAccess: z.boolean().describe("Lets a pod mount the store's volume or name its Secret. Default false."),
    helperImage: z.string().describe("The image that moves files between a pod and S3."),
    plugins: z.array(z.string()).describe("Modules whose default export is a plugin, resolved from this file."),
    pools: z.record(dnsLabel, pool).describe("Token pools by name."),
    streams: z
      .record(dnsLabel, z.array(jetStreamName))
      .describe("By namespace, the JetStream streams that its pipelines may follow. Default: none."),
    retention: positiveDuration.describe("How long settled runs, cache entries and uploads are kept. Default 30d."),
    sweepInterval: positiveDuration.describe("How often the cluster is listed afresh. Default 1m."),
  })
  .partial();

export type Config = z.infer<typeof configSchema>;
export type PodDefaults = z.infer<typeof podDefaults>;
export type PoolConfig = z.infer<typeof pool>;
export type S3StoreConfig = z.infer<typeof s3Store>;
