import { Entity, Field, Index, PrimaryKey } from 'keywright';
import { hashText } from '../../src/engine/keys/hash';
import { reservedText } from '../../src/records/claims/claim';
import { sandbox } from '../support/store';

async function open(options = {}, policy = {}) {
  @Entity('user', options)
  class User {
    @PrimaryKey id: number;
    @Index({ unique: true }) @Field({ optional: true }) name?: string;
  }
  const box = await sandbox();
  const store = await box.open([User], { policy });
  const transact = (body) => store.transaction((tx) => body(tx.repository(User)));
  return { ...box, store, transact, users: store.repository(User) };
}

test.each([{}, { partitions: 3 }])(
  'findOrInsert that loses a race finds the winner: %j',
  async (options) => {
    const { transact, users, store } = await open(options);
    let runs = 0;
    const result = await transact(async (mine) => {
      const found = await mine.findOrInsert({ where: { name: 'a' } }, { id: 1 });
      if (++runs === 1) await store.outsideTransaction(() => users.insert({ id: 2, name: 'a' }));
      return found;
    });
    expect(result).toMatchObject({ created: false, entity: { id: 2 } });
  },
);

describe('calls that were not awaited', () => {
  const ignore = (call) => void call.catch(() => {});

  test('commit with the rest if they succeed', async () => {
    const { transact, users } = await open();
    await transact((mine) => [1, 2].forEach((id) => mine.insert({ id })));
    expect(await users.count()).toBe(2);
  });

  test('fail the transaction if one fails', async () => {
    const { transact, users } = await open();
    await users.insert({ id: 2 });
    const done = transact((mine) => [1, 2].forEach((id) => ignore(mine.insert({ id }))));
    await expect(done).rejects.toMatchObject({ name: 'DuplicateKeyError' });
    expect(await users.count()).toBe(1);
  });

  test('fail the transaction if one leads to a call that comes too late', async () => {
    const { transact, users } = await open();
    const done = transact(async (mine) => {
      await mine.insert({ id: 1 });
      ignore(
        mine
          .findByIdOrFail(1)
          .then(() => mine.exists(2))
          .then(() => mine.insert({ id: 2 })),
      );
    });
    await expect(done).rejects.toThrow(/await its calls/);
    expect(await users.count()).toBe(0);
  });
});

test('unique values that were looked for in vain count as index entries', async () => {
  const { transact } = await open({}, { maxTransactionIndexEntries: 5 });
  const lookUp = (names) => (mine) =>
    Promise.all([...names].map((name) => mine.findOne({ where: { name } })));
  await transact(lookUp('abcdeabcde'));
  await expect(transact(lookUp('abcdef'))).rejects.toMatchObject({ name: 'LimitError' });
});

test('a value passes between records although its claim is missing', async () => {
  const { transact, users, store, client, prefix } = await open();
  await users.insert({ id: 1, name: 'a' });
  await client.del(`${prefix}:{user}:name:a`);
  await transact(async (mine) => {
    await mine.delete(1);
    await mine.insert({ id: 2, name: 'a' });
  });
  expect(await store.check()).toMatchObject({ records: 1, problems: [] });
});

test('a value is released although its taker has not confirmed it', async () => {
  const { transact, users, client, prefix } = await open({ partitions: 2 });
  const name = [...'abcdefgh'].find((one) => hashText(one) % 2 !== hashText('1') % 2);
  const claim = `${prefix}:{user.${hashText(name) % 2}}:name:${name}`;
  await users.insert({ id: 1, name });
  await client.set(claim, reservedText('1', 'stalled0'));
  await transact((mine) => mine.delete(1));
  expect(await client.get(claim)).toBeNull();
});

test('a record that is deleted and inserted again keeps nothing of the old one', async () => {
  const { transact, users, store } = await open();
  await users.insert({ id: 1, name: 'a' }, { ttl: 60 });
  await transact(async (mine) => {
    await mine.delete(1);
    await mine.insert({ id: 1 });
  });
  expect([await users.findById(1), await users.ttl(1)]).toEqual([{ id: 1 }, null]);
  expect(await store.check()).toMatchObject({ records: 1, problems: [] });
});
