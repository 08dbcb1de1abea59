import { PermanentError, type Failure } from "../../spec/failure.js";
import { parseQuantity } from "../../spec/quantity.js";
import { messageOf } from "../../spec/text.js";
import { ClusterError } from "../ports/cluster.js";

export type Refusal =
  | { reason: "Permanent"; failure: Failure }
  | { reason: "Quota" | "CreateRefused" | "ApiUnavailable" | "StoreUnavailable"; message: string };

/** etcd's own limits reach us as a 500. */
const TOO_LARGE = /request is too large|larger than max/;

/** What an error on the way to a create means for the attempt. */
export function refusalOf(error: unknown): Refusal {
  const message = messageOf(error);
  const permanent = (code: string): Refusal => ({ reason: "Permanent", failure: { code, blame: "user", message } });
  if (error instanceof PermanentError) return { reason: "Permanent", failure: failureOfError(error) };
  if (!(error instanceof ClusterError)) return { reason: "StoreUnavailable", message };
  const { status } = error;
  if ([400, 413, 422].includes(status) || (status === 500 && TOO_LARGE.test(message)))
    return permanent("InvalidResource");
  if (status === 403 && message.includes("exceeded quota:")) {
    // The pod's name would make the message false for the others that wait behind it.
    const quota = message.slice(message.indexOf("exceeded quota:"));
    return exceedsWholeQuota(quota) ? permanent("QuotaTooSmall") : { reason: "Quota", message: quota };
  }
  // A 409 that is not for our own name comes from two creates racing to update one quota.
  const passes =
    status === 0 || [401, 408, 409, 429].includes(status) || status >= 500 || message.includes("etcdserver:");
  return { reason: passes ? "ApiUnavailable" : "CreateRefused", message };
}

export function failureOfError(error: PermanentError): Failure {
  return { code: error.code, blame: error.blame, message: messageOf(error) };
}

/** From `exceeded quota: q, requested: cpu=2,nvidia.com/gpu=1, used: …, limited: cpu=4,nvidia.com/gpu=1`. */
function exceedsWholeQuota(message: string): boolean {
  const amounts = (label: string): Map<string, number | undefined> => {
    const list = new RegExp(`${label}: (\\S+)`).exec(message)?.[1] ?? "";
    return new Map([...list.matchAll(/([^,=]+)=([^,]+)/g)].map(([, name, amount]) => [name!, parseQuantity(amount!)]));
  };
  const limited = amounts("limited");
  return [...amounts("requested")].some(([name, amount]) => (amount ?? 0) > (limited.get(name) ?? Infinity));
}
