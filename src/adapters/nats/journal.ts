import { headers, nuid } from "@nats-io/transport-node";
import type { AppendResult, Entry, Journal } from "../../actors/ports/journal.js";
import type { Connection } from "./connection.js";
import { CONTENDED, hasCode, isWrongSequence } from "./errors.js";
import { pull, readerConfig, scan, storedMessage } from "./streams.js";
import { STREAMS, SUBJECTS } from "./subjects.js";

const ENTRY_ID_HEADER = "Sortie-Entry";

/** Each log is one subject of a stream, fenced by the sequence that the subject is expected to be at. */
export class NatsJournal implements Journal {
  constructor(
    private readonly connection: Connection,
    private readonly onError: (error: Error) => void,
  ) {}

  async *read(log: string, from = 1): AsyncIterable<Entry> {
    for await (const message of scan(this.connection, STREAMS.log, SUBJECTS.log(log), from)) {
      yield { revision: message.seq, body: message.string() };
    }
  }

  async *follow(from: number, signal: AbortSignal): AsyncIterable<Entry & { log: string }> {
    const prefix = SUBJECTS.log("");
    for await (const message of pull(this.connection, STREAMS.log, readerConfig(`${prefix}>`, from), signal)) {
      yield { log: message.subject.slice(prefix.length), revision: message.seq, body: message.string() };
    }
  }

  async last(log: string): Promise<Entry | undefined> {
    const message = await storedMessage(this.connection, STREAMS.log, { last_by_subj: SUBJECTS.log(log) });
    return message && { revision: message.seq, body: message.string() };
  }

  append(log: string, body: string, expectedRevision: number, signal: AbortSignal): Promise<AppendResult> {
    const { connection } = this;
    const subject = SUBJECTS.log(log);
    const data = Buffer.from(body);
    const id = nuid.next();
    let sends = 0;
    const send = async (): Promise<AppendResult> => {
      const marks = headers();
      marks.set(ENTRY_ID_HEADER, id);
      sends++;
      try {
        const { seq } = await connection.jetStream.publish(subject, data, {
          headers: marks,
          expect: { lastSubjectSequence: expectedRevision },
        });
        return { kind: "appended", revision: seq };
      } catch (error) {
        if (!isWrongSequence(error)) throw error;
        if (sends === 1) return { kind: "conflict" };
        // An earlier send may have landed unanswered, and then the rival is that very entry.
        const rival = await storedMessage(connection, STREAMS.log, {
          seq: expectedRevision + 1,
          next_by_subj: subject,
        });
        if (!rival && hasCode(error, CONTENDED)) throw error;
        return rival?.header.get(ENTRY_ID_HEADER) === id
          ? { kind: "appended", revision: rival.seq }
          : { kind: "conflict" };
      }
    };
    return connection.persist(signal, send, this.onError);
  }

  async trim(log: string, revision: number): Promise<void> {
    await this.connection.manager.streams.purge(STREAMS.log, { filter: SUBJECTS.log(log), seq: revision });
  }
}
