import { existsSync, rmSync } from "node:fs";
import module from "node:module";
import { join } from "node:path";
import { cacheDirectory } from "../adapters/cache-directory.js";

/** For the modules loaded from now on. Node's own choice of place is one where another user could plant code. */
export function keepCompiledCode(): void {
  try {
    const all = join(cacheDirectory(), "compiled");
    // Node never removes what earlier versions left, so each month begins afresh.
    const thisMonth = join(all, new Date().toISOString().slice(0, "yyyy-mm".length));
    if (!existsSync(thisMonth)) rmSync(all, { recursive: true, force: true });
    module.enableCompileCache(thisMonth);
  } catch {
    // A user with no home does without.
  }
}
