/** A writer stalls at each step of taking or releasing a value that lies in another partition. */
import { Entity, Index, PrimaryKey, Store } from 'keywright';
import { hashText } from '../../src/engine/keys/hash';
import { startProxy } from '../support/proxy';
import { standaloneUrl } from '../support/servers';
import { afterTest, sandbox } from '../support/store';

@Entity('user', { partitions: 3 })
class User {
  @PrimaryKey id: number;
  @Index({ unique: true }) name: string;
}

const inPartition = (partition, make) =>
  Array.from({ length: 50 }, (_, i) => make(i)).find(
    (value) => hashText(String(value)) % 3 === partition,
  );
const [slow, quick] = [0, 1].map((partition) => inPartition(partition, (i) => i));
const name = inPartition(2, (i) => `n${i}`);

/** A store that stalls at the `step`th transaction of its next write. */
async function stalling(step, what) {
  const box = await sandbox();
  const store = await box.open([User]);
  const proxy = await startProxy(standaloneUrl());
  afterTest(() => proxy.stop());
  const stalled = await Store.open({ redis: proxy.url, prefix: box.prefix, entities: [User] });
  afterTest(() => stalled.close());
  await stalled.repository(User).insert({ id: slow, name: inPartition(0, (i) => `old${i}`) });
  const stall = () => {
    let seen = 0;
    return proxy.hold(what, (request) => /multi/i.test(request) && ++seen === step);
  };
  return { box, store, stall, users: store.repository(User), stalled: stalled.repository(User) };
}

const outcome = (write) => write.then(() => 'won').catch((error) => error.name);

describe.each(['request', 'reply'])('with the %s held', (what) => {
  test.each([
    ['reserve', 1, false],
    ['commit', 2, what === 'reply'],
    ['confirm', 3, true],
  ])('a taker that stalls at %s never shares a value', async (_, step, wins) => {
    const { box, store, stall, users, stalled } = await stalling(step, what);
    const { held, release } = stall();
    const taking = outcome(stalled.update(slow, { name }));
    await held;
    expect(await outcome(users.insert({ id: quick, name }))).toBe(
      wins ? 'UniqueViolationError' : 'won',
    );
    const owner = wins ? slow : quick;
    expect(await users.findOne({ where: { name } })).toMatchObject({ id: owner });
    release();
    expect(await taking).toBe(wins ? 'won' : 'UniqueViolationError');
    expect(await box.client.get(`${box.prefix}:{user.2}:name:${name}`)).toBe(String(owner));
    expect((await store.check()).problems).toEqual([]);
  });

  test.each([1, 2, 3])(
    'a releaser that stalls at step %i never frees a value that is held',
    async (step) => {
      const { store, stall, users, stalled } = await stalling(step, what);
      await users.update(slow, { name });
      const { held, release } = stall();
      const deleting = outcome(stalled.delete(slow));
      await held;
      await users.delete(slow);
      await users.insert({ id: quick, name });
      release();
      expect(await deleting).toBe('won');
      expect(await outcome(users.insert({ id: 99, name }))).toBe('UniqueViolationError');
      expect(await users.find()).toMatchObject([{ id: quick }]);
      expect((await store.check()).problems).toEqual([]);
    },
  );
});

test('inserting a record again is a DuplicateKeyError, though its own claim is met first', async () => {
  const users = (await (await sandbox()).open([User])).repository(User);
  await users.insert({ id: slow, name });
  expect(await outcome(users.insert({ id: slow, name }))).toBe('DuplicateKeyError');
});
