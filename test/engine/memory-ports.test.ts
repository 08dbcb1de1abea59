import { systemClock } from "../../src/adapters/clock.js";
import { portContracts } from "../support/port-contracts.js";
import { MemoryBulletin, MemoryHints, MemoryInbox, MemoryJournal, MemoryStore } from "../support/world/memory.js";

const [inbox, bulletin] = [new MemoryInbox(systemClock), new MemoryBulletin(systemClock)];
const ports = { inbox, bulletin, journal: new MemoryJournal(), hints: new MemoryHints(), natsStore: new MemoryStore() };

portContracts(() => ({
  ...ports,
  publish: async (...message) => inbox.publish(...message),
  unacknowledged: async () => inbox.held.size,
  eventsOf: async (namespace) => bulletin.events.filter(({ data }) => data.namespace === namespace),
}));
