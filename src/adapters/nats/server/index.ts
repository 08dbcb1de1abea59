export { findNatsServer } from "./find.js";
export { outwaitPredecessor, startNatsServer, type NatsServer, type NatsServerOptions } from "./start.js";
