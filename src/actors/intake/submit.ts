import { createHash } from "node:crypto";
import { DEFAULTS } from "../../machines/task/policy.js";
import type { DefinitionDocument, Document, RunDocument } from "../../spec/document.js";
import type { Rejection } from "../../spec/events.js";
import { PermanentError } from "../../spec/failure.js";
import { checkRunnable, DocumentError } from "../../spec/read.js";
import { isFinished, isStanding } from "../../spec/summary.js";
import { messageOf } from "../../spec/text.js";
import { commitsOf } from "../host/load.js";
import { CommitTooLarge } from "../host/run-host.js";
import type { Accepted } from "../run/records.js";
import { recoveredBy } from "../run/summary.js";
import { rootNode } from "../run/unit.js";
import { digestOf, uidOf } from "./naming.js";
import { describeRun, type KnownRun, type Reply, type Request } from "./request.js";

export async function submit(request: Request, document: Document, uid: string): Promise<Reply | undefined> {
  const { services, supervisor, namespace, name, origin } = request;
  const stated = document.metadata.namespace ?? namespace;
  if (stated !== namespace) {
    return {
      error: { code: "Forbidden", message: `the document's namespace is ${stated}, but it was sent to ${namespace}` },
    };
  }
  const forbidden: Rejection | undefined =
    services.config.namespaces?.includes(namespace) === false
      ? { code: "Forbidden", message: `the namespace ${namespace} is not among the configuration's namespaces` }
      : undefined;
  if (document.kind === "Definition") return forbidden ? { error: forbidden } : define(request, document);
  if (isStanding(document))
    return { error: { code: "InvalidDocument", message: `this release cannot run a ${document.kind}` } };
  const digest = digestOf(document);
  // A new name is the common case, so the write is tried before anything is read.
  const outcome = forbidden ?? (supervisor.peek(request) ? undefined : await start(request, document, { uid, digest }));
  if (outcome === "started") return undefined;
  // What would be refused today may have been accepted before, and is then still that run.
  const known = await findRun(request);
  if (!known) return { error: outcome! };
  if (origin.sequence <= known.lastMessage) return undefined;
  if (known.digest === digest) return { uid: known.summary.uid, duplicate: true };
  const message = `the run ${name} exists with another document; choose another name, or use metadata.generateName`;
  return { error: { code: "NameTaken", message }, uid: known.summary.uid };
}

/** Nothing where the name has a log already. */
async function start(
  request: Request,
  document: RunDocument,
  identity: { uid: string; digest: string },
): Promise<"started" | Rejection | undefined> {
  const { services, supervisor, namespace, name, origin } = request;
  const { defaults, logLinks } = services.config;
  try {
    checkRunnable(document);
    const pinned = await services.definitions.pin(namespace, rootNode(document));
    const objection = await objectionToRecovering(request, document);
    if (objection) return objection;
    const definitions = Object.keys(pinned).length > 0 ? pinned : undefined;
    const settings = { limits: DEFAULTS, defaults, logLinks };
    const accepted: Accepted = { type: "accepted", namespace, name, ...identity, document, settings, definitions };
    return (await supervisor.accept(accepted, origin)) ? "started" : undefined;
  } catch (error) {
    if (error instanceof CommitTooLarge) {
      return {
        code: "InvalidDocument",
        message: "with its definitions and the configuration's defaults, the document is too large for the log",
      };
    }
    if (!(error instanceof PermanentError || error instanceof DocumentError)) throw error;
    return {
      code: "code" in error && error.code === "DefinitionNotFound" ? "NotFound" : "InvalidDocument",
      message: messageOf(error),
    };
  }
}

async function define({ services, namespace, name, origin }: Request, { spec }: DefinitionDocument): Promise<Reply> {
  const { version, isNew } = await services.definitions.store(namespace, name, spec, origin.sequence);
  const uid = uidOf(createHash("sha256").update(`${services.installation} ${namespace} ${name} ${version}`).digest());
  return { uid, duplicate: !isNew, version };
}

/** Live or settled, or else accepted just before a crash, in which case it is taken up. */
export async function findRun(request: Omit<Request, "origin">): Promise<KnownRun | undefined> {
  const { services, supervisor, namespace, name } = request;
  const known = await supervisor.withRun(request, (live) => describeRun(request, live));
  if (known) return known;
  for await (const { records } of commitsOf(services.journal, request)) {
    const { event, at } = records[0]!;
    const { uid, document } = event as Accepted;
    if (!supervisor.peek(request)) await supervisor.adopt({ namespace, name, uid, kind: document.kind, createdAt: at });
    return findRun(request);
  }
  return undefined;
}

async function objectionToRecovering(request: Request, document: Document): Promise<Rejection | undefined> {
  const recovered = recoveredBy(document);
  if (!recovered) return undefined;
  const earlier = { ...request, name: recovered.name };
  const summary = (await request.supervisor.withRun(earlier, (live) => describeRun(earlier, live)))?.summary;
  if (summary?.uid !== recovered.uid) {
    return { code: "NotFound", message: `there is no run ${recovered.name} with that uid to recover` };
  }
  const objection = objectionToRecovery(summary);
  return objection === undefined ? undefined : { code: "NotApplicable", message: objection };
}

export function objectionToRecovery({ name, phase, failuresWithin }: KnownRun["summary"]): string | undefined {
  if (!isFinished(phase)) return `${name} has not finished; wait for it or abort it, and then recover it`;
  if (phase === "Succeeded" && !failuresWithin) return `${name} succeeded in full, so there is nothing to recover`;
  return undefined;
}
