import { Entity, PrimaryKey } from 'keywright';
import { sandbox } from '../../support/store';
import {
  FORMATS,
  contents,
  defineUser,
  expectClean,
  range,
  refused,
  shop,
} from '../../support/shop';

const text = (length) => 'x'.repeat(length);
const tags = (count) => range(count).map((i) => `t${i}`);
const nested = (depth) => range(depth).reduce((inner: any) => [inner], 1);

describe.each(FORMATS)('%s', (_, options) => {
  test.each([
    [
      'the defaults',
      {},
      [{ bio: text(2 ** 23 + 1) }, { email: text(4097) }, { note: '李'.repeat(1400) }],
    ],
    [
      'the defaults of shape',
      {},
      [{ tags: tags(20_000) }, { extra: nested(33) }, { extra: nested(1e5) }],
    ],
    ['maxRecordBytes', { maxRecordBytes: 500 }, [{ bio: text(501) }]],
    ['maxKeyBytes', { maxKeyBytes: 10 }, [{ email: text(11) }, { tags: [text(11)] }]],
    ['maxIndexEntries', { maxIndexEntries: 20 }, [{ tags: tags(21) }]],
    ['maxDepth', { maxDepth: 3 }, [{ extra: nested(4) }]],
  ])('a write past %s is refused, with nothing written', async (_, policy, patches) => {
    const box = await shop(options, { policy });
    await box.users.insert({ id: 1 });
    const before = await contents(box);
    for (const patch of patches) {
      await refused(box.users.insert({ id: 2, ...patch }), 'LimitError');
      await refused(box.users.update(1, patch), 'LimitError');
    }
    expect(await contents(box)).toEqual(before);
  });

  test('a record at the limits is stored, changed and deleted', async () => {
    const { users, others, store } = await shop(options, { idType: String });
    const id = text(4096);
    const data = { id, email: text(4096), bio: text(8_000_000), extra: nested(30) };
    await users.insert(data);
    expect(await others.findOne({ where: { email: data.email } })).toMatchObject(data);
    await refused(users.insert({ id: text(4097) }), 'LimitError');
    await users.insert({ id: 'a', tags: tags(4000) });
    expect((await others.findOne({ where: { tags: { has: 't3999' } } })).tags).toEqual(tags(4000));
    await others.update('a', { tags: tags(4000).map((tag) => `n${tag}`) });
    await expectClean(store, 2);
    expect(await users.deleteAll()).toBe(2);
  });

  test('no message holds the value of a field', async () => {
    const secret = 'hunter2';
    const { users, others } = await shop(options, { idType: String });
    const stale = await users.insert({ id: secret, email: secret });
    await others.update(secret, { note: `${secret}a` });
    for (const call of [
      () => users.insert({ id: secret }),
      () => users.insert({ id: 'b', email: secret }),
      () => users.insertMany([{ id: secret }]),
      () => users.insert({ id: 'b', score: secret }),
      () => users.insert({ id: 'b', note: `${secret}\ud800` }),
      () => users.insert({ id: 'b', email: secret.repeat(1000) }),
      () => users.insert({ id: 'b', extra: { a: [secret, NaN] } }),
      () => users.update(`${secret}b`, { score: 1 }),
      () => users.update(secret, { id: `${secret}b` }),
      () => users.increment(secret, 'score', secret),
      () => users.expire(secret, secret),
      () => users.save(Object.assign(stale, { note: `${secret}b` })),
      () => users.find({ where: { bio: secret } }),
      () => users.find({ where: { score: { gt: secret } } }),
      () => users.findPage({ limit: 1, cursor: secret }),
      () => users.findOneOrFail({ where: { note: secret } }),
    ] as any[]) {
      const error = await call().catch((reason) => reason);
      expect(error.name).toMatch(/.Error$/);
      expect(error.message).toContain('user');
      expect(error.message).not.toContain(secret);
    }
  });
});

test('a full bucket says how to make room, and its records still change', async () => {
  @Entity('item', { buckets: 1 })
  class Item {
    @PrimaryKey id: number;
  }
  const { open, client } = await sandbox();
  const items = (await open([Item])).repository(Item);
  const rows = range(5010).map((id) => ({ id }));
  const { outcomes } = await refused(items.insertMany(rows), 'InsertManyError');
  expect(outcomes.flatMap(({ reason }) => reason?.name ?? [])).toEqual(
    Array(10).fill('LimitError'),
  );
  expect([await client.hlen(items.keyOf(1)), await items.count()]).toEqual([5000, 5000]);
  await refused(items.insert({ id: -1 }), 'LimitError', {
    message: expect.stringMatching(/buckets/),
  });
  await items.replace({ id: 1 });
  await items.delete(2);
  await items.insert({ id: -1 });
});

describe('the strict policy', () => {
  test('needs a ttl on each entity', async () => {
    await refused((await sandbox()).open([defineUser()], { policy: 'strict' }), 'SchemaError');
  });

  test.each(FORMATS.slice(0, 2))('keeps deadlines and small values: %s', async (_, options) => {
    const { users } = await shop({ ...options, ttl: 600 }, { policy: 'strict' });
    await users.insert({ id: 1, bio: text(9000) });
    await refused(users.insert({ id: 2, bio: text(10_241) }), 'LimitError');
    await refused(users.update(1, { bio: text(10_241) }), 'LimitError');
    await refused(users.persist(1), 'ValidationError');
    await refused(users.insert({ id: 2 }, { ttl: null }), 'ValidationError');
    expect([await users.count(), await users.ttl(1)]).toEqual([1, expect.any(Number)]);
  });
});
