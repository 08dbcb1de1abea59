import { createHash } from "node:crypto";
import type { DefinitionDocument, Document, RunDocument } from "../../spec/document.js";
import type { Rejection } from "../../spec/events.js";
import { PermanentError } from "../../spec/failure.js";
import { STORE_FULL } from "../../spec/queries.js";
import { checkRunnable, DocumentError } from "../../spec/read.js";
import { isFinished, isStanding, type RunId } from "../../spec/summary.js";
import { messageOf } from "../../spec/text.js";
import { objectionToStream } from "../effects/pipeline/backlog.js";
import { commitsOf } from "../host/load.js";
import { CommitTooLarge } from "../host/run-host.js";
import type { Accepted } from "../run/records.js";
import { recoveredBy } from "../run/summary.js";
import { rootNode } from "../run/unit.js";
import { digestOf, uidOf } from "./naming.js";
import { describeRun, settingsOf, type KnownRun, type Reply, type Request } from "./request.js";
import { deleted, update } from "./update.js";

export async function submit(request: Request, document: Document, uid: string): Promise<Reply | undefined> {
  const { services, supervisor, namespace, name, origin } = request;
  const stated = document.metadata.namespace ?? namespace;
  if (stated !== namespace) {
    return {
      error: { code: "Forbidden", message: `the document's namespace is ${stated}, but it was sent to ${namespace}` },
    };
  }
  const forbidden = objectionToNewWork(request, document);
  if (document.kind === "Definition") return forbidden ? { error: forbidden } : define(request, document);
  const digest = digestOf(document);
  // A new name is the common case, so the write is tried before anything is read.
  const outcome = forbidden ?? (supervisor.peek(request) ? undefined : await start(request, document, { uid, digest }));
  if (outcome === "started") return undefined;
  // What would be refused today may have been accepted before, and is then still that run.
  const known = await findRun(request);
  if (!known) {
    if (await services.retention.tombstones.answered(request, origin)) return undefined;
    if (!outcome) throw new Error(`the name ${name} was taken a moment ago`);
    return { error: outcome };
  }
  if (origin.sequence <= known.lastMessage) return undefined;
  const { summary } = known;
  const refuse = (error: Rejection | undefined): Reply | undefined => error && { error, uid: summary.uid };
  if (isStanding(summary) && summary.state.startsWith("Delet")) return refuse(deleted(name));
  if (known.digest === digest) return { uid: summary.uid, duplicate: true };
  if (isStanding(document) && document.kind === summary.kind)
    return refuse(forbidden ?? (await update(request, document, digest).catch(rejectionOf)));
  const message =
    isStanding(document) || isStanding(summary)
      ? `${name} is a ${summary.kind}, and a name cannot change its kind; choose another name`
      : `the run ${name} exists with another document; choose another name, or use metadata.generateName`;
  return refuse({ code: "NameTaken", message });
}

function objectionToNewWork(request: Request, document: Document): Rejection | undefined {
  const objection = objectionOfConfig(request, document);
  if (objection !== undefined) return { code: "Forbidden", message: objection };
  return request.services.capacity?.isFull ? { code: "StoreFull", message: STORE_FULL } : undefined;
}

function objectionOfConfig({ services: { config }, namespace }: Request, document: Document): string | undefined {
  if (config.namespaces?.includes(namespace) === false)
    return `the namespace ${namespace} is not among the configuration's namespaces`;
  const autoscale = document.kind === "Pipeline" ? document.spec.autoscale : undefined;
  return autoscale && objectionToStream(config, namespace, autoscale.stream);
}

/** Nothing where the name has a log already. */
async function start(
  request: Request,
  document: RunDocument,
  identity: { uid: string; digest: string },
): Promise<"started" | Rejection | undefined> {
  const { services, supervisor, namespace, name, origin } = request;
  try {
    checkRunnable(document);
    const pinned = await services.definitions.pin(namespace, rootNode(document));
    // A schedule pins them for each of its runs.
    const definitions = Object.keys(pinned).length > 0 && !isStanding(document) ? pinned : undefined;
    const settings = settingsOf(services);
    const accepted: Accepted = { type: "accepted", namespace, name, ...identity, document, settings, definitions };
    const accept = async (): Promise<"started" | undefined> =>
      (await supervisor.accept(accepted, origin)) ? "started" : undefined;
    const recovered = recoveredBy(document);
    if (!recovered) return await accept();
    // Once it is live, the run that it recovers is spared.
    return await services.retention.betweenRemovals(
      async () => (await objectionToRecovering(request, recovered)) ?? accept(),
    );
  } catch (error) {
    return rejectionOf(error);
  }
}

/** Throws what is not the document's fault. */
function rejectionOf(error: unknown): Rejection {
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

async function define(request: Request, { spec }: DefinitionDocument): Promise<Reply> {
  const { services, namespace, name, origin } = request;
  const { version, isNew } = await services.definitions.store(namespace, name, spec, origin.sequence);
  return { uid: definitionUid(request, version), duplicate: !isNew, version };
}

export async function undefine(request: Request): Promise<Reply> {
  const { services, namespace, name, origin } = request;
  const version = await services.definitions.delete(namespace, name, origin.sequence);
  if (version === undefined) return { error: { code: "NotFound", message: `there is no definition ${name}` } };
  return { uid: definitionUid(request, version), command: { type: "deleteDefinition" } };
}

function definitionUid({ services, namespace, name }: Request, version: number): string {
  return uidOf(createHash("sha256").update(`${services.installation} ${namespace} ${name} ${version}`).digest());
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

async function objectionToRecovering(
  request: Request,
  recovered: Pick<RunId, "name" | "uid">,
): Promise<Rejection | undefined> {
  const earlier = { ...request, name: recovered.name };
  const summary = (await request.supervisor.withRun(earlier, (live) => describeRun(earlier, live)))?.summary;
  if (summary?.uid !== recovered.uid) {
    return { code: "NotFound", message: `there is no run ${recovered.name} with that uid to recover` };
  }
  if (request.services.retention.hasExpired(summary))
    return {
      code: "NotFound",
      message: `${summary.name} is older than the retention period, so it cannot be recovered`,
    };
  const objection = objectionToRecovery(summary);
  return objection === undefined ? undefined : { code: "NotApplicable", message: objection };
}

export function objectionToRecovery({ name, kind, phase, failuresWithin }: KnownRun["summary"]): string | undefined {
  if (isStanding({ kind })) return `${name} is a ${kind}, which has no result to recover; submit its document again`;
  if (!isFinished(phase)) return `${name} has not finished; wait for it or abort it, and then recover it`;
  if (phase === "Succeeded" && !failuresWithin) return `${name} succeeded in full, so there is nothing to recover`;
  return undefined;
}
