// Makes the stream and its consumer, and publishes some jobs: node fill.mjs nats://TOKEN@HOST:PORT COUNT
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect, nanos } from "@nats-io/transport-node";

const [url, count = "30"] = process.argv.slice(2);
const { host, username } = new URL(url);
const nats = await connect({ servers: host, token: username });
const manager = await jetstreamManager(nats);
await manager.streams.add({ name: "JOBS", subjects: ["jobs"], retention: "workqueue" });
await manager.consumers.add("JOBS", { durable_name: "workers", ack_policy: "explicit", ack_wait: nanos(10_000) });
for (let job = 1; job <= Number(count); job++) await jetstream(nats).publish("jobs", `job ${job}`);
await nats.close();
