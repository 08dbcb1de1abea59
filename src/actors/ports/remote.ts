import type { Command } from "../../spec/command.js";
import type { Document } from "../../spec/document.js";
import type { PublicEvent } from "../../spec/events.js";
import type { Downloads, Queries } from "../../spec/queries.js";

/** Paths of the files that a NATS server may ask for. They are read again at each reconnect, so they can be rotated. */
export interface NatsFiles {
  /** A `.creds` file, or a file with an nkey's seed. */
  creds?: string;
  /** The authority that signed the server's certificate. */
  ca?: string;
  /** A client certificate, and its key. */
  cert?: string;
  key?: string;
}

/** The inbox holds the message durably. Its answer is the event with this `sequence`. */
export interface Receipt {
  sequence: number;
}

export interface EventSelection {
  namespace: string;
  /** Absent for every run of the namespace. */
  name?: string;
  /** `start` replays what the stream holds. */
  from: "start" | "now";
}

/** The engine as a client reaches it. A call fails with the `QueryError` code `Unavailable` where nothing answers. */
export interface Remote {
  readonly queries: Queries;
  readonly downloads: Downloads;

  /** These two outlast a short outage. Once the signal is aborted, they send nothing more. */
  submit(namespace: string, document: Document, signal?: AbortSignal): Promise<Receipt>;
  control(namespace: string, name: string, command: Command, signal?: AbortSignal): Promise<Receipt>;

  /** Resolves once no later event can be missed. They come in order, across reconnects, until the signal is aborted. */
  events(selection: EventSelection, signal: AbortSignal): Promise<AsyncIterable<PublicEvent>>;

  /** Whether an engine is leading now. A team may ask only under its own namespace. */
  ping(namespace?: string): Promise<boolean>;

  close(): Promise<void>;
}
