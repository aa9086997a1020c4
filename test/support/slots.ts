import { Redis } from 'ioredis';
import type { Address } from '../../scripts/redis-servers';

async function onNode<T>({ host, port }: Address, use: (client: Redis) => Promise<T>): Promise<T> {
  const client = new Redis({ host, port, retryStrategy: null });
  try {
    return await use(client);
  } finally {
    client.disconnect();
  }
}

/** The slot of a key or `{hashtag}`, the master that serves it, and the other masters. */
export function locateSlot(node: Address, key: string) {
  return onNode(node, async (client) => {
    const slot = Number(await client.call('CLUSTER', 'KEYSLOT', key));
    const masters = String(await client.call('CLUSTER', 'NODES'))
      .split('\n')
      .map((line) => line.split(' '))
      .filter(([, , flags]) => flags?.includes('master') && !flags.includes('fail'))
      .map(([id, address, ...rest]) => {
        const [host, port] = address.split(/[:@]/);
        const ranges = rest.slice(6).map((range) => range.split('-').map(Number));
        const owns = ranges.some(([first, last = first]) => first <= slot && slot <= last);
        return { id, host, port: Number(port), owns };
      });
    const owner = masters.find((master) => master.owns);
    if (!owner) throw new Error(`No master serves slot ${slot}.`);
    return { slot, owner, others: masters.filter((master) => !master.owns) };
  });
}

/**
 * Marks the slot of `key` as moving to another master, and returns the remaining steps.
 * Use it on a cluster of your own, never on the shared one.
 */
export async function beginSlotMove(cluster: { nodes: Address[] }, key: string, to?: Address) {
  const { slot, owner: source, others } = await locateSlot(cluster.nodes[0], key);
  const target = to ? others.find(({ port }) => port === to.port) : others[0];
  if (!target) throw new Error(`Slot ${slot} can only move to a master that does not serve it.`);

  const setSlot = (node: Address, state: string, id: string) =>
    onNode(node, (client) => client.call('CLUSTER', 'SETSLOT', slot, state, id));

  /** Moves up to `count` keys, and says how many it found. */
  const moveKeys = (count = 1000) =>
    onNode(source, async (client) => {
      const keys = (await client.callBuffer('CLUSTER', 'GETKEYSINSLOT', slot, count)) as Buffer[];
      if (keys.length > 0) {
        await client.call('MIGRATE', target.host, target.port, '', 0, 30_000, 'KEYS', ...keys);
      }
      return keys.length;
    });

  /** Moves the keys that are left, and hands the slot over. */
  const finish = async () => {
    while ((await moveKeys()) > 0);
    for (const node of new Set([target, source, ...others])) await setSlot(node, 'NODE', target.id);
  };

  await setSlot(target, 'IMPORTING', source.id);
  await setSlot(source, 'MIGRATING', target.id);
  return { slot, source, target, moveKeys, finish };
}

/** Moves the slot of `key` to another master in one go. */
export async function moveSlot(cluster: { nodes: Address[] }, key: string, to?: Address) {
  await (await beginSlotMove(cluster, key, to)).finish();
}
