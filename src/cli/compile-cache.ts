import module from "node:module";
import { join } from "node:path";
import { cacheDirectory } from "../adapters/cache-directory.js";

/** For the modules loaded from now on. Node's own choice of place is one where another user could plant code. */
export function keepCompiledCode(): void {
  try {
    module.enableCompileCache(join(cacheDirectory(), "compiled"));
  } catch {
    // A user with no home does without.
  }
}
