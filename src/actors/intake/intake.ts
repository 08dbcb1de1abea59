import type { Answer, Rejection } from "../../spec/events.js";
import { publicEvent } from "../../spec/events.js";
import { dnsLabel } from "../../spec/fields.js";
import { DocumentError, readCommand, readDocument } from "../../spec/read.js";
import { clip, messageOf } from "../../spec/text.js";
import { backoff } from "../backoff.js";
import type { Lease } from "../lease.js";
import type { Ledger } from "../ledger.js";
import { sleep } from "../ports/clock.js";
import type { InboxMessage } from "../ports/inbox.js";
import type { Services } from "../services.js";
import type { Supervisor } from "../supervisor.js";
import { control } from "./control.js";
import { identify } from "./naming.js";
import type { Reply, Request } from "./request.js";
import { submit, undefine } from "./submit.js";

const NO_NAME = "_";
const MESSAGE_ID_CHARACTERS = 256;
/** More than the inbox has unacknowledged at once. */
const REPLIES_KEPT = 600;
/** Of a rejection's message, so that a full commit of them fits in an entry. */
const KEPT_CHARACTERS = 250;

interface Job {
  namespace: string;
  name: string;
  /** A definition, which a run must see if it was submitted after it, and not if before. */
  isBarrier?: boolean;
  /** Gives the answer, unless the run's own log has it. */
  handle(request: Request): Promise<Reply | undefined>;
}

/** Applies the inbox: in order for each run, and side by side for different runs. */
export class Intake {
  private readonly tails = new Map<string, Promise<void>>();
  private reading = Promise.resolve();

  constructor(
    private readonly services: Services,
    private readonly supervisor: Supervisor,
    private readonly lease: Pick<Lease, "held">,
    private readonly replies: Ledger<Reply>,
    private readonly onAnswer: (message: InboxMessage, reply: Reply | undefined) => void,
  ) {}

  /** Only a message that has been read says whose it is, so none is read before those ahead of it. */
  receive(message: InboxMessage): void {
    this.reading = this.reading.then(async () => {
      if (!this.services.signal.aborted) this.enqueue(message, await this.read(message));
    });
  }

  private enqueue(message: InboxMessage, job: Job): void {
    const key = `${job.namespace}/${job.name}`;
    const barrier = `${job.namespace}/`;
    const earlier = job.isBarrier
      ? [...this.tails].flatMap(([other, tail]) => (other.startsWith(barrier) ? [tail] : []))
      : [this.tails.get(key), this.tails.get(barrier)].filter((tail) => tail !== undefined);
    const own = job.isBarrier ? barrier : key;
    const tail = Promise.all(earlier).then(async () => {
      await this.answer(message, job);
      if (this.tails.get(own) === tail) this.tails.delete(own);
    });
    this.tails.set(own, tail);
  }

  private async read(message: InboxMessage): Promise<Job> {
    const { reader = { readCommand, readDocument } } = this.services;
    const [verb, ...parts] = message.address;
    const [namespace = NO_NAME, name = NO_NAME] = parts.map((part) =>
      dnsLabel.safeParse(part).success ? part : NO_NAME,
    );
    const isSubmit = verb === "submit";
    const code = isSubmit ? "InvalidDocument" : "InvalidCommand";
    const refuse = (runName: string, error: Rejection): Job => ({
      namespace,
      name: runName,
      handle: async () => ({ error }),
    });
    if (namespace === NO_NAME || parts.length !== (isSubmit ? 1 : 2) || (!isSubmit && name === NO_NAME)) {
      const form = isSubmit ? "sortie.submit.NAMESPACE" : "sortie.control.NAMESPACE.RUN";
      return refuse(NO_NAME, { code, message: `the subject must be ${form}, each part a DNS label` });
    }
    try {
      if (!isSubmit) {
        const command = await reader.readCommand(message.body);
        if (command.type === "deleteDefinition") return { namespace, name, isBarrier: true, handle: undefine };
        return { namespace, name, handle: (request) => control(request, command) };
      }
      const document = await reader.readDocument(message.body);
      const identity = identify(this.services.installation, message, document);
      return {
        namespace,
        name: identity.name,
        isBarrier: document.kind === "Definition",
        handle: (request) => submit(request, document, identity.uid),
      };
    } catch (error) {
      // Whatever reading it throws, the message is answered and never blocks the inbox.
      const named = error instanceof DocumentError ? error.runName : undefined;
      return refuse(isSubmit ? (named ?? NO_NAME) : name, { code, message: messageOf(error) });
    }
  }

  private async answer(message: InboxMessage, job: Job): Promise<void> {
    const { services, supervisor } = this;
    const { namespace, name } = job;
    const origin = { sequence: message.sequence, id: message.id && clip(message.id, MESSAGE_ID_CHARACTERS) };
    for (let failures = 0; !services.signal.aborted; failures++) {
      try {
        await this.lease.held();
        const reply = await this.decideOnce(message, () =>
          job.handle({ services, supervisor, namespace, name, origin }),
        );
        if (reply)
          await this.announce(message, { namespace, name, sequence: origin.sequence, messageId: origin.id }, reply);
        message.acknowledge();
        return this.onAnswer(message, reply);
      } catch (error) {
        if (services.signal.aborted) return;
        services.logger.warn({ namespace, name, error: messageOf(error) }, "an inbox message could not be applied yet");
        await sleep(services.clock, backoff(failures, 100, 5000), services.signal);
      }
    }
  }

  /** An answer that no run's log holds is logged here, or a second delivery could find a state that accepts the message. */
  private async decideOnce(
    message: InboxMessage,
    decide: () => Promise<Reply | undefined>,
  ): Promise<Reply | undefined> {
    const { replies } = this;
    const key = `${message.sequence} ${message.storedAt}`;
    const earlier = replies.entries.get(key);
    if (earlier) return replies.committed().then(() => earlier);
    const reply = await decide();
    if (!reply) return undefined;
    if (replies.entries.size >= REPLIES_KEPT) void replies.delete(replies.entries.keys().next().value!);
    const brief = "error" in reply && {
      error: { ...reply.error, message: clip(reply.error.message, KEPT_CHARACTERS) },
    };
    await replies.set(key, { ...reply, ...brief });
    return reply;
  }

  private announce(message: InboxMessage, answer: Answer, reply: Reply): Promise<void> {
    const { bulletin, clock, installation, signal } = this.services;
    const id = `${installation}.answer.${message.sequence}`;
    const rejected = message.address[0] === "submit" ? "dev.sortie.run.rejected" : "dev.sortie.command.rejected";
    if ("error" in reply) this.services.metrics.count("rejections", reply.error.code);
    const event =
      "error" in reply
        ? publicEvent(rejected, id, clock.now(), { ...answer, ...reply })
        : "command" in reply
          ? publicEvent("dev.sortie.command.applied", id, clock.now(), { ...answer, ...reply })
          : publicEvent("dev.sortie.run.accepted", id, clock.now(), {
              ...answer,
              ...reply,
            });
    return bulletin.announce(event, signal);
  }
}
