import { join } from "node:path";
import { createInterface } from "node:readline";
import { connect } from "@nats-io/transport-node";
import { startNats } from "../../test/support/nats.js";
import type { Bench } from "./bench.js";
import type { Kubernetes } from "./kubernetes.js";
import { ENVIRONMENT, Sortie, SORTIE } from "./sortie.js";

/** A nats-server for any number of `sortie serve`, and a client of whichever leads. */
export async function startReplicated(bench: Bench, kubernetes: Kubernetes) {
  const server = await startNats();
  bench.defer(() => server.stop());
  const { host, username } = new URL(server.url);
  const nats = await connect({ servers: host, token: username });
  bench.defer(() => nats.close());

  function startReplica() {
    const flags = ["--nats", server.url, "--kubeconfig", kubernetes.cluster.kubeconfig];
    const args = [SORTIE, "serve", ...flags, "--state-dir", join(bench.directory(), "state")];
    const child = bench.start(args, { env: ENVIRONMENT, stdio: ["ignore", "ignore", "pipe"] });
    const lines = createInterface({ input: child.process.stderr! });
    lines.on("line", (line) => line.includes('"level":"info"') || console.error(`  engine: ${line}`));
    /** Resolves when it next logs that message. */
    const says = (message: string) =>
      new Promise<void>((resolve) => lines.on("line", (line) => line.includes(`"msg":"${message}"`) && resolve()));
    return { ...child, says };
  }

  const first = startReplica();
  await bench.guard(first.says("leading"));
  return { first, startReplica, sortie: new Sortie(bench, first, nats, "", kubernetes.namespace) };
}
