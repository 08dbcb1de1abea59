import type { Json } from "../spec/json.js";
import { messageOf } from "../spec/text.js";
import type { Plugin } from "./plugin.js";
import { podPlugin } from "./pod/index.js";
import { resourcePlugin } from "./resource/index.js";

interface VersionedState {
  id: string;
  version: number;
  state: Json;
}

/** A logged state that the plugins at hand cannot take up. Its run waits for an engine that can. */
export class PluginStateError extends Error {
  override name = "PluginStateError";
}

export class PluginRegistry {
  private readonly plugins = new Map<string, Plugin>();

  /** `lazy` has those that cost too much to load before a task needs them, by their ids. */
  constructor(
    extra: Plugin[] = [],
    private readonly lazy: ReadonlyMap<string, () => Promise<Plugin>> = new Map(),
  ) {
    for (const plugin of [podPlugin, resourcePlugin, ...extra] as Plugin[]) {
      if (this.ids.includes(plugin.id)) throw new Error(`two plugins have the id "${plugin.id}"`);
      this.plugins.set(plugin.id, plugin);
    }
  }

  get ids(): string[] {
    return [...new Set([...this.plugins.keys(), ...this.lazy.keys()])];
  }

  async load(id: string): Promise<Plugin | undefined> {
    if (!this.plugins.has(id) && this.lazy.has(id)) this.plugins.set(id, await this.lazy.get(id)!());
    return this.find(id);
  }

  /** A lazy one is found once it has been loaded. */
  find(id: string): Plugin | undefined {
    return this.plugins.get(id);
  }

  /** The state as today's plugin wants it: the same object where it needs no migration. */
  migrate(logged: VersionedState): VersionedState {
    const { id, version } = logged;
    const plugin = this.find(id);
    if (!plugin) throw new PluginStateError(`it uses the plugin "${id}", which is not in the configuration`);
    if (version === plugin.stateVersion) return logged;
    if (version > plugin.stateVersion) {
      throw new PluginStateError(
        `its state of plugin "${id}" has version ${version}, and this engine's plugin reads up to ${plugin.stateVersion}`,
      );
    }
    const migration = plugin.migrations?.[version];
    if (!migration) throw new PluginStateError(`plugin "${id}" has no migration from state version ${version}`);
    let state: Json;
    try {
      state = migration(logged.state as never) as Json;
    } catch (error) {
      throw new PluginStateError(
        `plugin "${id}" could not migrate its state of version ${version}: ${messageOf(error)}`,
      );
    }
    return this.migrate({ id, version: version + 1, state });
  }
}

/** What is wrong with a module's default export as a plugin, if anything. */
export function faultOfPlugin(value: unknown): string | undefined {
  const plugin = (value ?? {}) as Partial<Plugin>;
  if (typeof plugin.id !== "string" || plugin.id === "") return "it has no id";
  if (!Number.isInteger(plugin.stateVersion)) return "it has no whole stateVersion";
  if (typeof plugin.build !== "function") return "it has no build function";
  if (typeof plugin.judge !== "function") return "it has no judge function";
  return undefined;
}
