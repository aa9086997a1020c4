const { startGroup, untilInSync } = require('./group');
const { startRedis, startServer } = require('./standalone');
const { until } = require('./until');

const NAME = 'keywright';
const SENTINEL_COUNT = 3;
const QUORUM = 2;

function startSentinel({ args = [], password } = {}) {
  return startGroup(async (add) => {
    const master = await add(startRedis({ args, password }));
    const replica = await add(startRedis({ args, password }));
    await replica.call('REPLICAOF', master.host, master.port);
    await untilInSync(replica, master);

    const config = [
      `sentinel monitor ${NAME} ${master.host} ${master.port} ${QUORUM}`,
      `sentinel down-after-milliseconds ${NAME} 1000`,
      `sentinel failover-timeout ${NAME} 3000`,
      ...(password ? [`sentinel auth-pass ${NAME} ${JSON.stringify(password)}`] : []),
    ];
    const sentinelServers = await Promise.all(
      Array.from({ length: SENTINEL_COUNT }, () =>
        add(startServer({ config, args: ['--sentinel'] })),
      ),
    );
    for (const sentinel of sentinelServers) {
      await until('the sentinels know the replica and each other', async () =>
        (await sentinel.call('INFO', 'sentinel')).includes(`slaves=1,sentinels=${SENTINEL_COUNT}`),
      );
    }
    const sentinels = sentinelServers.map(({ host, port }) => ({ host, port }));
    return { name: NAME, sentinels, sentinelServers, master, replica };
  });
}

module.exports = { startSentinel };
