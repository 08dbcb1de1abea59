import { interruption } from "../signals.js";
import { stdout } from "../terminal/output.js";
import { exitCodeOfRun, follow } from "./follow.js";
import { withClient, type Globals } from "./shared.js";

export function wait(name: string, options: Globals): Promise<number> {
  return withClient(options, async (client) => {
    const summary = await follow(client, await client.identify(name), {
      ...options,
      own: false,
      interrupted: interruption(),
    });
    if (options.json) stdout.json(summary);
    return exitCodeOfRun(summary);
  });
}
