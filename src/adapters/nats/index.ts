import type { Backlogs } from "../../actors/ports/backlog.js";
import type { Bulletin } from "../../actors/ports/bulletin.js";
import type { Capacity } from "../../actors/ports/capacity.js";
import type { Catalog } from "../../actors/ports/catalog.js";
import type { HintChannel } from "../../actors/ports/hints.js";
import type { Inbox } from "../../actors/ports/inbox.js";
import type { Journal } from "../../actors/ports/journal.js";
import type { Logger } from "../../actors/ports/logger.js";
import type { Reading } from "../../actors/ports/metrics.js";
import type { NatsFiles } from "../../actors/ports/remote.js";
import type { Sender } from "../../actors/ports/sender.js";
import type { Store } from "../../actors/ports/store.js";
import type { Api } from "../../spec/queries.js";
import { serveApi } from "./api-server.js";
import { NatsBacklogs } from "./backlog.js";
import { NatsBulletin } from "./bulletin.js";
import { NatsCapacity } from "./capacity.js";
import { NatsCatalog } from "./catalog.js";
import { Connection } from "./connection.js";
import { faultOf } from "./errors.js";
import { isServing, natsReadings } from "./health.js";
import { NatsHints } from "./hints.js";
import { NatsInbox } from "./inbox.js";
import { NatsJournal } from "./journal.js";
import { objectionToServer, provision } from "./provision.js";
import { NatsStore } from "./store.js";

/** In an outage every run fails its writes at once, and one line says it all. */
const QUIET_MS = 10_000;

export interface NatsPorts {
  journal: Journal;
  inbox: Inbox & Sender;
  bulletin: Bulletin;
  catalog: Catalog;
  backlogs: Backlogs;
  hints: HintChannel;
  natsStore: Store;
  serve: (api: Api, signal: AbortSignal) => Promise<void>;
  capacity: Capacity;
  isUp(): boolean;
  isServing(): Promise<boolean>;
  readings(): Promise<Reading[]>;
  close(): Promise<void>;
}

/** The engine's side of NATS, on one connection. It makes the streams that are missing. */
export async function openNats(url: string, logger: Logger, files?: NatsFiles): Promise<NatsPorts> {
  const connection = await Connection.open(url, "sortie engine", files);
  try {
    const objection = objectionToServer(connection);
    if (objection !== undefined) throw new Error(objection);
    await provision(connection, logger);
    const capacity = await NatsCapacity.open(connection, logger);
    let reportedAt = -Infinity;
    const onError = (error: Error): void => {
      if (Date.now() - reportedAt < QUIET_MS) return;
      reportedAt = Date.now();
      logger.warn({ error: faultOf(error) }, "a call to NATS failed, and will be tried again");
    };
    const onWriteError = (error: Error): void => {
      capacity.noteError(error);
      onError(error);
    };
    const onRefusal = (error: unknown): never => {
      capacity.noteError(error);
      throw error;
    };
    const natsStore = await NatsStore.open(connection, onRefusal);
    return {
      journal: new NatsJournal(connection, onWriteError),
      inbox: new NatsInbox(connection, onError),
      bulletin: new NatsBulletin(connection, onWriteError),
      hints: new NatsHints(connection, onError),
      catalog: new NatsCatalog(connection, onRefusal),
      backlogs: new NatsBacklogs(connection),
      capacity,
      natsStore,
      serve: (api, signal) => serveApi(connection, api, signal),
      isUp: () => connection.isUp,
      isServing: () => isServing(connection),
      readings: async () => [...(await natsReadings(connection)), ["natsFull", Number(capacity.isFull)]],
      close: () => connection.close(),
    };
  } catch (error) {
    await connection.close();
    throw error;
  }
}
