module.exports = async function globalTeardown() {
  await Promise.all(globalThis.sharedServers.map((server) => server.stop()));
  globalThis.removeScratch();
};
