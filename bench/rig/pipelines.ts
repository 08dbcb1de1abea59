import type { Bench } from "./bench.js";
import { TRUE, type Sortie } from "./sortie.js";

/** Resolves once each has its one worker. */
export async function startPipelines(bench: Bench, sortie: Sortie, names: string[]): Promise<void> {
  for (const name of names) {
    const spec = { ...TRUE, command: ["sleep", "infinity"] };
    const document = { apiVersion: "sortie.dev/v1", kind: "Pipeline", metadata: { name }, spec };
    sortie.nats.publish(`sortie.submit.${sortie.namespace}`, JSON.stringify(document));
  }
  for (const name of names) await bench.until(async () => (await sortie.get(name)).state === "Running", 200);
}
