const { until } = require('./until');

/**
 * Runs `build`, which hands each starting server to `add`, and gives its result a `stop()` for
 * them all. If anything fails, no server is left.
 */
async function startGroup(build) {
  const starts = [];
  const add = (start) => {
    starts.push(start);
    return start;
  };
  async function stop() {
    const results = await Promise.allSettled(starts);
    await Promise.all(results.map((result) => result.value?.stop()));
  }
  try {
    return { ...(await build(add)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Waits until a replica has its master's data and follows its writes. */
async function untilInSync(replica, master) {
  const online = new RegExp(`port=${replica.port},state=online`);
  await until(
    'the replica is in sync',
    async () =>
      online.test(await master.call('INFO', 'replication')) &&
      /master_link_status:up/.test(await replica.call('INFO', 'replication')),
  );
}

module.exports = { startGroup, untilInSync };
