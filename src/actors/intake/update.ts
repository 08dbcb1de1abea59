import type { StandingDocument } from "../../spec/document.js";
import type { Rejection } from "../../spec/events.js";
import { stringifyJson } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import { CommitTooLarge, RunHost } from "../host/run-host.js";
import type { Updated } from "../run/records.js";
import { rootNode } from "../run/unit.js";
import { settingsOf, type Request } from "./request.js";

/** Gives a pipeline or a schedule another document. Nothing where its log has the answer. */
export async function update(
  request: Request,
  document: StandingDocument,
  digest: string,
): Promise<Rejection | undefined> {
  const { services, supervisor, namespace, name, origin } = request;
  await services.definitions.pin(namespace, rootNode(document));
  const event: Updated = { type: "updated", document, digest, settings: settingsOf(services) };
  if (Buffer.byteLength(stringifyJson(event)) > LIMITS.pinnedBytes) throw new CommitTooLarge();
  return supervisor.withRun(request, async (live): Promise<Rejection | undefined> => {
    if (!live) return deleted(name);
    if (!(live instanceof RunHost))
      return { code: "Parked", message: `${name} is parked: ${live.summary.waiting!.message}` };
    const { run } = live;
    let isAnswered = false;
    await live.update(
      run.root,
      (send) =>
        void (isAnswered = origin.sequence <= run.lastMessage || (!run.root.status.ending && send(event, origin))),
      true,
    );
    return isAnswered ? undefined : deleted(name);
  });
}

export function deleted(name: string): Rejection {
  return {
    code: "NameTaken",
    message: `${name} was deleted, and keeps its name while it is retained; choose another name, or delete it again`,
  };
}
