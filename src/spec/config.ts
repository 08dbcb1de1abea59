import { z } from "zod";
import { dnsLabel, duration, env, jsonObject, resources, textMap, tolerations } from "./fields.js";

const placement = z.strictObject({ nodeSelector: textMap, tolerations, affinity: jsonObject }).partial();

const podDefaults = z
  .strictObject({
    labels: textMap,
    annotations: textMap,
    env,
    resources,
    tolerations,
    podTemplate: z.string().describe("Used in each namespace that has a PodTemplate of this name."),
    interruptible: placement.describe("Where an interruptible attempt runs."),
    onDemand: placement.describe("Where every other attempt runs."),
  })
  .partial();

const directoryStore = z.strictObject({
  path: z.string().describe("Where the engine sees the directory."),
  volume: jsonObject.optional().describe("The volume source through which pods see it. Needed on Kubernetes."),
});

const s3Store = z.strictObject({
  bucket: z.string(),
  prefix: z.string().optional(),
  region: z.string().optional(),
  endpoint: z.url().optional(),
  podEndpoint: z.url().optional().describe("Where pods reach the server, if not at `endpoint`."),
  podSecret: z.string().optional().describe("A Secret in each namespace with that namespace's own AWS_* variables."),
});

const pool = z.strictObject({
  size: z.int().min(0),
  namespaces: z
    .record(dnsLabel, z.strictObject({ weight: z.number().positive(), cap: z.int().min(0) }).partial())
    .optional()
    .describe("A namespace has weight 1 and no cap unless it is listed."),
});

export const configSchema = z
  .strictObject({
    defaults: podDefaults.describe("What a pod gets where its task says nothing."),
    logLinks: z
      .array(z.strictObject({ name: z.string(), url: z.string() }))
      .describe("Links shown with each attempt. `url` holds expressions."),
    namespaces: z.array(dnsLabel).describe("The namespaces that runs may use. Default: any."),
    serviceAccounts: z.array(z.string()).describe("Those that pods may use, as NAME or NAMESPACE/NAME. Default: any."),
    store: z.strictObject({ directory: directoryStore, s3: s3Store }).partial().describe("One of the two."),
    helperImage: z.string().describe("The image that moves files between a pod and S3."),
    plugins: z.array(z.string()).describe("Modules whose default export is a plugin, resolved from this file."),
    pools: z.record(dnsLabel, pool).describe("Token pools by name."),
    sweepInterval: duration.describe("How often the cluster is listed afresh. Default 1m."),
  })
  .partial();

export type Config = z.infer<typeof configSchema>;
export type PodDefaults = z.infer<typeof podDefaults>;
export type PoolConfig = z.infer<typeof pool>;
export type DirectoryStoreConfig = z.infer<typeof directoryStore>;
export type S3StoreConfig = z.infer<typeof s3Store>;
