import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { Entity, Index, PrimaryKey, Store } from 'keywright';
import { hashText } from '../../../src/engine/keys/hash';
import { uniquePrefix, until } from '../../support/servers';
import { locateSlot } from '../../support/slots';
import { afterTest } from '../../support/store';

export const PARTITIONS = 8;

@Entity('user', { partitions: PARTITIONS })
export class User {
  @PrimaryKey id: number;
  @Index({ unique: true }) email: string;
}

export const partitionOf = (value) => hashText(String(value)) % PARTITIONS;
export const emailOf = (id) => `${id}@example.com`;
export const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);
export const usersOf = (ids) => ids.map((id) => ({ id, email: emailOf(id) }));
/** An id that no test has used, in a partition. */
export const freeId = (partition) => range(9000, 9200).find((id) => partitionOf(id) === partition);

/** The resets of the reason `server` that the current test causes. */
export function recordResets() {
  const resets = [];
  const listener = (message) => message.reason === 'server' && resets.push(message.entity);
  subscribe('keywright:reset', listener);
  afterTest(() => unsubscribe('keywright:reset', listener));
  return resets;
}

/** A prefix of its own on a cluster. `shard` lacks the stored schema and has some partitions. */
export async function onCluster(cluster, entity: any = User) {
  const prefix = uniquePrefix();
  const portOf = async (tag) => (await locateSlot(cluster.nodes[0], `{${tag}}`)).owner.port;
  const schemaPort = await portOf('user');
  const ports = await Promise.all(range(0, PARTITIONS).map((n) => portOf(`user.${n}`)));
  const shard = cluster.nodes.find(({ port }) => port !== schemaPort && ports.includes(port));
  const open = async (options = {}) => {
    const redis = cluster.nodes.find(({ port }) => port === schemaPort).url;
    const store = await Store.open({ redis, prefix, entities: [entity], ...options });
    afterTest(() => store.close());
    return store;
  };
  return { prefix, shard, open, onShard: (value) => ports[partitionOf(value)] === shard.port };
}

export async function restart(node) {
  await node.restart();
  await until('it serves', async () =>
    (await node.call('CLUSTER', 'INFO')).includes('cluster_state:ok'),
  );
}

/** How often a server has run a command. */
export async function callsOf(node, command) {
  const stats = await node.call('INFO', 'commandstats');
  return Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(stats)?.[1] ?? 0);
}

/** Each user is found by email and keeps it, and nothing is left over. */
export async function expectWhole(store, ids, entity: any = User) {
  const users = store.repository(entity);
  const found = await Promise.all(
    ids.map((id) => users.findOne({ where: { email: emailOf(id) } })),
  );
  expect(found.map((user) => user?.id)).toEqual(ids);
  await expectTaken(store, ids, entity);
  expect((await store.check()).problems).toEqual([]);
}

/** Tries to take each email, for ids in all partitions. */
export async function expectTaken(store, ids, entity: any = User) {
  const takes = ids.map((id) =>
    store.repository(entity).insert({ id: 5000 + id, email: emailOf(id) }),
  );
  const outcomes = (await Promise.allSettled(takes)).map((one: any) => one.reason?.name);
  expect(outcomes).toEqual(ids.map(() => 'UniqueViolationError'));
}
