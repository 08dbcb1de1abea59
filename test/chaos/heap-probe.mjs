// Loaded into each engine, so that its memory is measured with no garbage in it.
process.on("message", () => {
  globalThis.gc();
  process.send(process.memoryUsage());
});
process.channel.unref();
