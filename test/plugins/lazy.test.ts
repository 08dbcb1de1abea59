import { expect, test, vi } from "vitest";
import type { Plugin } from "../../src/plugins/plugin.js";
import { podPlugin } from "../../src/plugins/pod/index.js";
import { PluginRegistry } from "../../src/plugins/registry.js";

const heavy = { ...podPlugin, id: "heavy" } as Plugin;

test("a lazy plugin is known by its id, and is loaded once, when it is asked for", async () => {
  const load = vi.fn(async () => heavy);
  const plugins = new PluginRegistry([], new Map([["heavy", load]]));
  await plugins.load("pod");
  expect([plugins.ids, load.mock.calls.length]).toEqual([["pod", "resource", "heavy"], 0]);
  expect([await plugins.load("heavy"), await plugins.load("heavy"), load.mock.calls.length]).toEqual([heavy, heavy, 1]);
  expect(() => new PluginRegistry([heavy], new Map([["heavy", load]]))).toThrow('two plugins have the id "heavy"');
});
