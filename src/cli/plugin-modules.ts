import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Plugin } from "../plugins/plugin.js";
import { faultOfPlugin } from "../plugins/registry.js";
import { messageOf } from "../spec/text.js";

/** Built in, and loaded by the first task that needs them. */
export const LAZY_PLUGINS = new Map([
  ["flyte", async (): Promise<Plugin> => (await import("../flyte/plugin/index.js")).flytePlugin as Plugin],
]);

/** Each name is resolved as an `import` in the configuration file would be. */
export async function loadPlugins(modules: string[], configFile = "sortie.yaml"): Promise<Plugin[]> {
  if (modules.length === 0) return [];
  const { resolve: resolveModule } = await import("import-meta-resolve");
  const from = pathToFileURL(resolve(configFile)).href;
  return Promise.all(
    modules.map(async (name) => {
      try {
        const { default: plugin } = (await import(resolveModule(name, from))) as { default: Plugin };
        const fault = faultOfPlugin(plugin);
        if (fault) throw new Error(`its default export is not a plugin: ${fault}`);
        return plugin;
      } catch (error) {
        throw new Error(`cannot load the plugin ${name}: ${messageOf(error).split("\n")[0]}`, { cause: error });
      }
    }),
  );
}
