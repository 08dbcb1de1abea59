import type { Document } from "../../spec/document.js";
import type { Rejection } from "../../spec/events.js";
import type { Resource } from "../../spec/kubernetes.js";
import { isFinished, isStanding, type Summary } from "../../spec/summary.js";
import { describeRun } from "../intake/request.js";
import type { Services } from "../services.js";
import type { Courier } from "./courier.js";
import { runNamesOf, specDigestOf } from "./document.js";
import type { Binding } from "./status.js";

/** What one resource asks of the engine. Every call may be repeated, also by the next leader. */
export class Submission {
  private readonly namespace: string;
  private readonly names: string[];

  constructor(
    private readonly services: Services,
    private readonly courier: Courier,
    private readonly resource: Resource,
  ) {
    this.namespace = resource.metadata.namespace!;
    this.names = runNamesOf(resource);
  }

  /** Nothing where that run has been removed. */
  async summaryOf({ run, uid }: Binding): Promise<Summary | undefined> {
    const summary = await this.find(run!);
    return summary?.uid === uid ? summary : undefined;
  }

  /** The run that the log shows to be this resource's, which its status may not show yet. */
  async search(): Promise<Binding | undefined> {
    for (const name of this.names.toReversed()) {
      const binding = this.bindingTo(await this.find(name));
      if (binding) return binding;
    }
    return undefined;
  }

  async define(document: Document): Promise<(Binding & { version?: number }) | Rejection> {
    const reply = (await this.send(document))!;
    if ("error" in reply) return reply.error;
    return {
      uid: reply.uid,
      specDigest: specDigestOf(this.resource),
      version: "version" in reply ? reply.version : undefined,
    };
  }

  async undefine(): Promise<void> {
    await this.courier.deliver(["control", this.namespace, this.resource.metadata.name!], { type: "deleteDefinition" });
  }

  /** Starts its run, or updates the pipeline or the schedule of its name. */
  async submit(document: Document, bound: Binding | undefined): Promise<Binding | Rejection> {
    const current = bound && (await this.summaryOf(bound));
    const names = current && !isFinished(current.phase) ? [current.name] : this.names;
    for (const name of names) {
      const isLast = name === names.at(-1);
      const holder = await this.find(name);
      const isUpdate = holder && isStanding(holder) && holder.kind === document.kind && !isFinished(holder.phase);
      if (holder && !isUpdate && !isLast && !this.bindingTo(holder)) continue;
      const reply = await this.send({ ...document, metadata: { ...document.metadata, name } });
      const error = reply && "error" in reply ? reply.error : undefined;
      if (error && error.code !== "NameTaken") return error;
      const summary = await this.find(name);
      if (!error && summary) return { run: name, uid: summary.uid, specDigest: specDigestOf(this.resource) };
      // An earlier leader's submission of an earlier spec was still in the inbox.
      const binding = isStanding(document) ? undefined : this.bindingTo(summary);
      if (binding) return binding;
      if (error && isLast) return error;
    }
    throw new Error("the run was removed as soon as it was accepted");
  }

  /** Resolves once whatever an earlier leader sent for it has been applied. No run has the uid of a resource. */
  async flush(): Promise<void> {
    const command = { type: "abort", uid: this.resource.metadata.uid };
    await Promise.all(this.names.map((name) => this.courier.deliver(["control", this.namespace, name], command)));
  }

  async stop({ run, uid }: Binding): Promise<void> {
    const command = isStanding(this.resource)
      ? { type: "delete", uid }
      : { type: "abort", uid, reason: `its ${this.resource.kind} resource was deleted` };
    await this.courier.deliver(["control", this.namespace, run!], command);
  }

  private send(document: Document): ReturnType<Courier["deliver"]> {
    return this.courier.deliver(["submit", this.namespace], document);
  }

  private async find(name: string): Promise<Summary | undefined> {
    const { services, namespace } = this;
    const { supervisor } = services;
    const request = { services, supervisor, namespace, name };
    return (await supervisor.withRun(request, (live) => describeRun(request, live)))?.summary;
  }

  private bindingTo(summary: Summary | undefined): Binding | undefined {
    const { uid, specDigest } = summary?.resource ?? {};
    if (!summary || uid !== this.resource.metadata.uid) return undefined;
    return { run: summary.name, uid: summary.uid, specDigest: specDigest! };
  }
}
