import { show, withClient, type Globals } from "./shared.js";

export function upload(path: string, options: Globals): Promise<void> {
  return withClient(options, async (client) => {
    show(options, { reference: await client.upload(path) }, ({ reference }) => [reference]);
  });
}
