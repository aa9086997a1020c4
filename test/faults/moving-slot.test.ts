/** While a slot moves, Redis refuses a script's command on a key that the script has just removed. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Entity, Index, PrimaryKey, Store } from 'keywright';
import { hashText } from '../../src/engine/keys/hash';
import { startCluster } from '../support/servers';
import { beginSlotMove } from '../support/slots';
import { afterTest } from '../support/store';

let cluster;
beforeAll(async () => (cluster = await startCluster()));
afterAll(() => cluster.stop());

async function open(name, options) {
  @Entity(name, options)
  class User {
    @PrimaryKey id: number;
    @Index({ unique: true }) name: string;
  }
  const store = await Store.open({ redis: cluster.nodes[0].url, entities: [User] });
  afterTest(() => store.close());
  return { store, users: store.repository(User) };
}

async function whileMoving(hashtag, write) {
  const move = await beginSlotMove(cluster, hashtag);
  const [outcome] = await Promise.allSettled([write(), sleep(200).then(move.finish)]);
  return outcome;
}

test('a claim in another partition is released whole', async () => {
  const { store, users } = await open('spread', { partitions: 2 });
  const name = [...'abcdefgh'].find((one) => hashText(one) % 2 !== hashText('1') % 2);
  await users.insert({ id: 1, name });
  const outcome = await whileMoving(`{spread.${hashText(name) % 2}}`, () => users.delete(1));
  expect(outcome).toMatchObject({ value: true });
  expect(await store.check()).toMatchObject({ records: 0, problems: [] });
});

test('a bucket is emptied and filled in one write', async () => {
  const { store, users } = await open('packed', { buckets: 1 });
  await users.insert({ id: 1, name: 'a' });
  const outcome = await whileMoving('{packed}', () => users.update(1, { name: 'b' }));
  expect(outcome).toMatchObject({ value: { name: 'b' } });
  expect(await store.check()).toMatchObject({ records: 1, problems: [] });
});
