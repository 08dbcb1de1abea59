// Makes the stream and its consumer, and publishes some jobs: node fill.mjs nats://TOKEN@HOST:PORT COUNT
import { connect, nanos } from "nats";

const [url, count = "30"] = process.argv.slice(2);
const { host, username } = new URL(url);
const nats = await connect({ servers: host, token: username });
const manager = await nats.jetstreamManager();
await manager.streams.add({ name: "JOBS", subjects: ["jobs"], retention: "workqueue" });
await manager.consumers.add("JOBS", { durable_name: "workers", ack_policy: "explicit", ack_wait: nanos(10_000) });
for (let job = 1; job <= Number(count); job++) await nats.jetstream().publish("jobs", `job ${job}`);
await nats.close();
