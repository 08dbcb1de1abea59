import { DEFAULTS } from "../../machines/task/policy.js";
import type { Document } from "../../spec/document.js";
import type { Rejection } from "../../spec/events.js";
import { isFinished } from "../../spec/summary.js";
import { commitsOf } from "../host/load.js";
import { CommitTooLarge } from "../host/run-host.js";
import type { Accepted } from "../run/records.js";
import { recoveredBy } from "../run/summary.js";
import { digestOf } from "./naming.js";
import { describeRun, type KnownRun, type Reply, type Request } from "./request.js";

export async function submit(request: Request, document: Document, uid: string): Promise<Reply | undefined> {
  const { services, supervisor, namespace, name, origin } = request;
  const { defaults, logLinks } = services.config;
  const digest = digestOf(document);
  const accepted: Accepted = {
    type: "accepted",
    namespace,
    name,
    uid,
    document,
    digest,
    settings: { limits: DEFAULTS, defaults, logLinks },
  };
  const stated = document.metadata.namespace ?? namespace;
  if (stated !== namespace) {
    return {
      error: { code: "Forbidden", message: `the document's namespace is ${stated}, but it was sent to ${namespace}` },
    };
  }
  const error = await objectionTo(request, document);
  try {
    // A new name is the common case, so the write is tried before anything is read.
    if (!error && !supervisor.peek(request) && (await supervisor.accept(accepted, origin))) return undefined;
  } catch (thrown) {
    if (!(thrown instanceof CommitTooLarge)) throw thrown;
    return {
      error: {
        code: "InvalidDocument",
        message: "with the configuration's defaults, the document is too large for the log",
      },
    };
  }
  const known = await findRun(request);
  if (!known) return { error: error! };
  if (origin.sequence <= known.lastMessage) return undefined;
  if (known.digest === digest) return { duplicateOf: known.summary.uid };
  const message = `the run ${name} exists with another document; choose another name, or use metadata.generateName`;
  return { error: { code: "NameTaken", message }, uid: known.summary.uid };
}

async function findRun(request: Request): Promise<KnownRun | undefined> {
  const { services, supervisor, namespace, name } = request;
  const known = await supervisor.withRun(request, (live) => describeRun(request, live));
  if (known) return known;
  for await (const { records } of commitsOf(services.journal, request)) {
    const { event, at } = records[0]!;
    const { uid, document } = event as Accepted;
    await supervisor.adopt({ namespace, name, uid, kind: document.kind, createdAt: at });
    return findRun(request);
  }
  return undefined;
}

async function objectionTo(request: Request, document: Document): Promise<Rejection | undefined> {
  const { services, supervisor, namespace } = request;
  if (services.config.namespaces?.includes(namespace) === false) {
    return { code: "Forbidden", message: `the namespace ${namespace} is not among the configuration's namespaces` };
  }
  const recovered = recoveredBy(document);
  if (!recovered) return undefined;
  const earlier = { ...request, name: recovered.name };
  const summary = (await supervisor.withRun(earlier, (live) => describeRun(earlier, live)))?.summary;
  if (summary?.uid !== recovered.uid)
    return { code: "NotFound", message: `there is no run ${recovered.name} with that uid to recover` };
  const objection = objectionToRecovery(summary);
  return objection === undefined ? undefined : { code: "NotApplicable", message: objection };
}

export function objectionToRecovery({ name, phase, counts }: KnownRun["summary"]): string | undefined {
  if (!isFinished(phase)) return `${name} has not finished; wait for it or abort it, and then recover it`;
  if (phase === "Succeeded" && counts.failed === 0) return `${name} succeeded in full, so there is nothing to recover`;
  return undefined;
}
