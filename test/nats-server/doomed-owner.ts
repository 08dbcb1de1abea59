/** A process for a test to kill. It starts a server, prints its pid and port, and waits. */
import { startNatsServer } from "../../src/adapters/nats/server/index.js";

const { pid, port } = await startNatsServer(JSON.parse(process.argv[2]!));
console.log(JSON.stringify({ pid, port }));
