import { createHmac } from "node:crypto";

/** It follows from the full token and does not reveal it, so every replica knows it and a new token revokes both. */
export function viewerTokenOf(token: string): string {
  return createHmac("sha256", token).update("sortie viewer").digest("hex").slice(0, 48);
}
