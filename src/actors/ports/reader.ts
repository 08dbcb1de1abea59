import type { Command } from "../../spec/command.js";
import type { Document } from "../../spec/document.js";

/**
 * Reads what clients send, as `readDocument` and `readCommand` do, without holding up the engine for long: a large
 * document can take a good part of a lease. Each rejects with what those throw.
 */
export interface Reader {
  readDocument(bytes: Uint8Array): Promise<Document>;
  readCommand(bytes: Uint8Array): Promise<Command>;
}
