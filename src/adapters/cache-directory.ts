import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

/** Where Sortie keeps for this user what it could get or make again. */
export function cacheDirectory(): string {
  const chosen = process.env.XDG_CACHE_HOME;
  if (chosen && isAbsolute(chosen)) return join(chosen, "sortie");
  return join(homedir(), process.platform === "darwin" ? "Library/Caches" : ".cache", "sortie");
}
