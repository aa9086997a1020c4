import { Index } from 'keywright';
import { dump, restored } from '../dump/text';
import { sandbox } from '../../support/store';
import { byCountry, rowOf, rows, text, user } from './versions';

const violation = (ownerId, index = 'email') => ({ name: 'UniqueViolationError', index, ownerId });
const stopAt = (wanted) => (progress) => {
  if (progress.step === wanted) throw new Error('stopped');
};

describe.each([
  ['standalone', {}],
  ['cluster', { storage: 'protobuf', partitions: 3 }],
])('on %s with %j', (topology, options) => {
  const plain = () => user(options, { email: text(2) });
  const unique = (fields = {}) => user(options, fields);
  const folded = () =>
    user(options, { email: [text(2), Index({ unique: true, caseInsensitive: true })] });
  const copyOf = (owner, id = 9000) => ({ ...rowOf(id), email: rowOf(owner).email });

  async function filled(target = plain(), count = 20) {
    const box = await sandbox(topology);
    const open = async (one, more = {}) => {
      const store = await box.open([one], more);
      return { store, users: store.repository(one) as any };
    };
    const old = await open(target);
    await old.users.insertMany(rows(count));
    const stored = () => box.client.get(`${box.prefix}:{user}:meta:schema`);
    const states = async () =>
      JSON.parse(await stored())
        .schema.indexes.map(({ name, state }) => `${name} ${state}`)
        .sort();
    return { box, open, old, stored, states };
  }

  test('stores that open at once build a new unique index, while another writes', async () => {
    const { open, old, states } = await filled(plain(), 1200);
    let [running, next] = [true, 2000];
    const writing = (async () => {
      while (running) await old.users.insert(rowOf(next++));
    })();
    const opened = await Promise.all([1, 2, 3].map(() => open(unique(byCountry)))).finally(
      () => (running = false),
    );
    await writing;
    expect(await states()).toEqual(['country building', 'email ready', 'tags ready']);
    for (const { users } of [old, ...opened])
      await expect(users.insert(copyOf(1100, 999_999))).rejects.toMatchObject(violation(1100));
    await opened[0].store.migrate();
    expect((await opened[0].store.check()).problems).toEqual([]);
  });

  test('duplicates are named, and the failed open stores nothing', async () => {
    const { box, open, old, stored } = await filled();
    await old.users.insert(copyOf(3, 77));
    const [before, keys] = [await stored(), await box.keys()];
    await expect(open(unique())).rejects.toMatchObject({
      name: 'SchemaError',
      message: expect.stringMatching(/index email of user .*: (3 and 77|77 and 3); open the store/),
    });
    expect([await stored(), await box.keys()]).toEqual([before, keys]);
    await old.users.insert(copyOf(4));
  });

  test('a migrating store stores no duplicate, and can change those that there are', async () => {
    const { open, old, states } = await filled();
    await old.users.insertMany([copyOf(3, 77), copyOf(4, 78)]);
    const { store, users } = await open(unique(), { migrating: true });
    await expect(users.insert(copyOf(5))).rejects.toMatchObject(violation(5));
    await expect(users.update(6, { email: rowOf(7).email })).rejects.toMatchObject(violation(7));
    await expect(open(unique())).rejects.toThrow(/77/);

    // Whichever of a pair had the claim, the other still holds the value.
    await users.update(3, { email: 'three' });
    await users.delete(78);
    await expect(users.insert(copyOf(3))).rejects.toMatchObject(violation(77));
    await expect(users.insert(copyOf(4))).rejects.toMatchObject(violation(4));
    await users.update(77, { email: 'other' });
    await users.insert(copyOf(3));
    expect(await states()).toContain('email building');

    await open(unique());
    expect(await states()).toContain('email ready');
    expect(await store.check()).toEqual({ records: 22, problems: [] });
  });

  test('a build of the unique indexes alone does not pass for one of all', async () => {
    const { open } = await filled();
    const { store, users } = await open(unique(byCountry), { migrating: true });
    await users.insert(rowOf(21));
    await store.migrate();
    expect(await users.count({ where: { country: 'CN' } })).toBe(8);
  });

  test('a restore stores no duplicate in an unbuilt index', async () => {
    const source = await filled(plain(), 0);
    await source.old.users.insert(copyOf(5));
    const { open, old } = await filled();
    await open(unique(), { migrating: true });
    expect(await restored(old.store, await dump(source.old.store))).toMatchObject({ rejected: 1 });
  });

  test('an index whose drop was stopped is built again', async () => {
    const { open, old } = await filled(unique());
    const dropping = (await open(plain())).store.migrate({
      drop: true,
      onProgress: stopAt('drop'),
    });
    await expect(dropping).rejects.toThrow('stopped');
    await old.users.insert(rowOf(50));
    const { store, users } = await open(unique());
    await expect(users.insert(copyOf(50))).rejects.toMatchObject(violation(50));
    expect(await store.check()).toEqual({ records: 21, problems: [] });
  });

  test.each([
    ['build', 1],
    ['drop', 1],
    ['build', 2],
    ['drop', 2],
  ])('a redefined index accepts no duplicate at %s %i', async (step, nth) => {
    const { open, old, states } = await filled(unique());
    const { store, users } = await open(folded(), { migrating: true });
    let [last, seen] = ['', 0];
    const onProgress = (progress) => {
      if (progress.step !== last && (last = progress.step) === step && ++seen === nth)
        throw new Error('stopped');
    };
    await expect(store.migrate({ onProgress })).rejects.toThrow('stopped');
    for (let id = 0; id < 20; id++)
      await expect(old.users.insert(copyOf(id))).rejects.toMatchObject(violation(id));
    await old.users.insert(rowOf(50));

    expect((await store.migrate()).problems).toEqual([]);
    expect(await states()).toEqual(['email ready', 'tags ready']);
    const shouting = { ...rowOf(51), email: rowOf(50).email.toUpperCase() };
    await expect(users.insert(shouting)).rejects.toMatchObject(violation(50));
    expect(await store.check()).toEqual({ records: 21, problems: [] });
  });

  test('a new definition that records break leaves the old one in force', async () => {
    const { box, open, old, states } = await filled(unique());
    await old.users.insert({ ...rowOf(50), email: rowOf(3).email.toUpperCase() });
    const { store } = await open(folded(), { migrating: true });
    for (const dryRun of [true, false]) {
      expect(await store.migrate({ dryRun })).toMatchObject({
        steps: [
          { action: 'drop-index', subject: 'email', status: 'blocked' },
          { action: 'build-index', subject: 'email', status: 'blocked' },
        ],
        problems: [{ kind: 'duplicate-value', index: 'email' }],
      });
    }
    expect(await states()).toContain('email ready');
    await old.users.delete(50);
    expect((await store.migrate()).problems).toEqual([]);
    expect((await box.keys()).filter((key) => key.includes('~next'))).toEqual([]);
  });
});
