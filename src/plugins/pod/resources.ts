import { PermanentError, type Failure } from "../../spec/failure.js";
import { stringifyJson, type Json } from "../../spec/json.js";
import type { Container } from "../../spec/kubernetes.js";
import { formatBytes, parseQuantity } from "../../spec/quantity.js";
import type { Task } from "../../spec/task.js";

type Resources = NonNullable<Container["resources"]>;

/** The upper layer's values stand, and the lower layer's give way so that no request exceeds its limit. */
export function mergeResources(under: Resources, over: Resources): Resources {
  const requests = { ...under.requests, ...over.requests };
  const limits = { ...under.limits, ...over.limits };
  for (const [name, request] of Object.entries(requests)) {
    const limit = limits[name];
    if (limit === undefined || fits(name, request, limit)) continue;
    const [ownRequest, ownLimit] = [over.requests?.[name] !== undefined, over.limits?.[name] !== undefined];
    if (ownLimit && !ownRequest) requests[name] = limit;
    if (ownRequest && !ownLimit) limits[name] = request;
  }
  return { ...under, ...over, requests, limits };
}

/** Devices and huge pages cannot be overcommitted: Kubernetes wants their request and limit equal. */
function fits(name: string, request: string, limit: string): boolean {
  const [asked, allowed] = [amount(request, name), amount(limit, name)];
  return name.includes("/") || name.startsWith("hugepages-") ? asked === allowed : asked <= allowed;
}

/** Checked from the first attempt on, so that a setting which cannot work shows before it is needed. */
export function growMemory(container: Container, onOOM: NonNullable<Task["onOOM"]>, failures: Failure[]): Container {
  const { requests, limits } = container.resources ?? {};
  if (requests?.memory === undefined && limits?.memory === undefined) {
    const cure = "Set resources.limits.memory, or leave out `onOOM`.";
    throw new PermanentError("MemoryNotSet", `\`onOOM\` has no memory to multiply. ${cure}`);
  }
  const max = amount(onOOM.max, "onOOM.max");
  const factor = (onOOM.factor ?? 2) ** failures.filter(({ code }) => code === "OOMKilled").length;
  const grow = (values: Resources["limits"]): Resources["limits"] => {
    if (values?.memory === undefined) return values;
    const bytes = amount(values.memory, "memory");
    const grown = Math.min(bytes * factor, max);
    return grown > bytes ? { ...values, memory: formatBytes(grown) } : values;
  };
  return { ...container, resources: { ...container.resources, requests: grow(requests), limits: grow(limits) } };
}

/** Within `pod:`, a quantity may be any kind of number. */
function amount(quantity: Json, name: string): number {
  const written = typeof quantity === "string" ? quantity : stringifyJson(quantity);
  const value = parseQuantity(written);
  if (value !== undefined) return value;
  throw new PermanentError("InvalidPod", `${name}: "${written}" is not a quantity such as 500m or 2Gi.`);
}
