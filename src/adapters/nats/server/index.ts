export { findNatsServer } from "./find.js";
export { startNatsServer, type NatsServer, type NatsServerOptions } from "./start.js";
