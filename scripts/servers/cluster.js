const { startGroup, untilInSync } = require('./group');
const { startRedis } = require('./standalone');
const { until } = require('./until');

const SLOT_COUNT = 16384;

function assignSlots(master, position, masters) {
  const first = Math.round((position * SLOT_COUNT) / masters.length);
  const end = Math.round(((position + 1) * SLOT_COUNT) / masters.length);
  return master.call(
    'CLUSTER',
    'ADDSLOTS',
    ...Array.from({ length: end - first }, (_, i) => first + i),
  );
}

async function untilAllSee(nodes, description, command, isSeen) {
  for (const node of nodes) {
    await until(description, async () => isSeen(await node.call('CLUSTER', command)));
  }
}

async function introduce(nodes) {
  // Every pair meets directly, which is quicker than gossip.
  for (const [position, node] of nodes.entries()) {
    for (const other of nodes.slice(0, position)) {
      await node.call('CLUSTER', 'MEET', other.host, other.port);
    }
  }
  await untilAllSee(nodes, 'the nodes have met', 'NODES', (table) =>
    nodes.every((node) => table.includes(node.id)),
  );
}

async function attachReplicas(masters, replicas) {
  await Promise.all(
    replicas.map(async (replica, position) => {
      const master = masters[position % masters.length];
      await replica.call('CLUSTER', 'REPLICATE', master.id);
      await untilInSync(replica, master);
    }),
  );
  await untilAllSee(
    [...masters, ...replicas],
    'every node knows the replicas',
    'NODES',
    (table) => (table.match(/\bslave\b/g) ?? []).length === replicas.length,
  );
}

function untilServing(nodes) {
  // A new master refuses writes for its first two seconds, whatever its settings.
  return untilAllSee(
    nodes,
    'the cluster serves every slot',
    'INFO',
    (info) => info.includes('cluster_state:ok') && info.includes(`cluster_slots_ok:${SLOT_COUNT}`),
  );
}

function startCluster({ masters: masterCount = 3, replicas: perMaster = 0, ...options } = {}) {
  // Failover should be quick; without replicas, a busy machine should not look like a failure.
  const nodeTimeoutMs = perMaster > 0 ? 2000 : 60_000;
  const args = ['--cluster-enabled', 'yes', '--cluster-node-timeout', nodeTimeoutMs];
  if (perMaster > 0)
    args.push('--cluster-replica-validity-factor', 0, '--repl-ping-replica-period', 1);
  args.push(...(options.args ?? []));

  return startGroup(async (add) => {
    const nodeCount = masterCount * (1 + perMaster);
    const nodes = await Promise.all(
      Array.from({ length: nodeCount + (options.spares ?? 0) }, async (_, position) => {
        const node = await add(startRedis({ password: options.password, args }));
        await node.call('CLUSTER', 'SET-CONFIG-EPOCH', position + 1);
        return Object.assign(node, { id: await node.call('CLUSTER', 'MYID') });
      }),
    );
    const spares = nodes.splice(nodeCount);
    const masters = nodes.slice(0, masterCount);
    const replicas = nodes.slice(masterCount);
    await Promise.all(masters.map(assignSlots));
    await introduce(nodes);
    await attachReplicas(masters, replicas);
    await untilServing(nodes);

    async function join(spare) {
      nodes.push(spare);
      await introduce(nodes);
      await untilServing(nodes);
    }
    return { nodes, masters, replicas, spares, join };
  });
}

module.exports = { startCluster };
