import { partOf } from '../../../src/indexes/member';
import { sandbox } from '../../support/store';
import { everything, rowOf, rows, user } from '../migrate/versions';

const COUNT = 40;
const idPart = (id) => partOf({ kind: 'int' }, id, false);

/** A filled store, and ways to find its keys. Outside buckets, the records 10 to 19 expire. */
async function scene(topology, options) {
  const box = await sandbox(topology);
  const User = user(options);
  const store = await box.open([User], { policy: { pageSize: 4 } });
  const users = store.repository(User) as any;
  for (const row of rows(COUNT)) {
    await users.insert(row, !options.buckets && row.id >= 10 && row.id < 20 ? { ttl: 600 } : {});
  }
  await store.sessions.tables[0].flush();
  const { layout } = store.sessions.tables[0];
  const { client } = box;
  const keys = await box.keys();
  const keysOf = (id) => layout.partitions.of(String(id)).keys;
  const cellOf = (email) =>
    layout.format.locateClaim(layout.partitions.of(email).keys, 'email', email);
  const write = ({ key, field }: any, value) =>
    field === undefined
      ? value === null
        ? client.del(key)
        : client.set(key, value)
      : value === null
        ? client.hdel(key, field)
        : client.hset(key, field, value);
  /** The leaf of an index that has a member of a record, and that member. */
  async function leaf(index, id): Promise<[string, string]> {
    for (const key of keys.filter((one) => one.startsWith(`${keysOf(id).index(index)}:0`))) {
      const members = await client.zrange(key, 0, -1);
      const member = members.find((one) => one.split('\x02').at(-1) === idPart(id));
      if (member) return [key, member];
    }
    throw new Error('no such member');
  }
  const retype = (key) => client.del(key).then(() => client.rpush(key, 'x'));
  const claim = (id, value) => write(cellOf(rowOf(id).email), value);
  const record = (id, value) => write(layout.partitions.of(String(id)).locate(String(id)), value);
  return { store, users, client, keys, keysOf, leaf, retype, claim, record, cellOf };
}

type Scene = Awaited<ReturnType<typeof scene>>;
type Damage = [string, (scene: Scene) => Promise<unknown>, object[]];

const anywhere: Damage[] = [
  [
    'a deleted record',
    (s) => s.record(5, null),
    [
      { kind: 'missing-record', id: 5 },
      { kind: 'extra-member', index: 'tags', id: 5 },
      { kind: 'orphan-claim', id: 5 },
    ],
  ],
  [
    'a record missing from the id index',
    async (s) => s.client.zrem(...(await s.leaf('id', 5))),
    [{ kind: 'missing-member', index: 'id', id: 5 }],
  ],
  [
    'a missing member',
    async (s) => s.client.zrem(...(await s.leaf('tags', 5))),
    [{ kind: 'missing-member', index: 'tags', id: 5 }],
  ],
  [
    'an extra member',
    (s) => s.leaf('tags', 5).then(([key, member]) => s.client.zadd(key, 0, `${member}?!`)),
    [{ kind: 'extra-member', index: 'tags' }],
  ],
  ['a missing claim', (s) => s.claim(5, null), [{ kind: 'missing-claim', index: 'email', id: 5 }]],
  ['a wrong claim', (s) => s.claim(5, '6'), [{ kind: 'wrong-claim', id: 5 }]],
  ['an orphan claim', (s) => s.claim(999, 'nobody'), [{ kind: 'orphan-claim', id: 'nobody' }]],
  [
    'a claim of the wrong type',
    (s) => s.retype(s.cellOf(rowOf(5).email).key),
    [{ kind: 'wrong-type', index: 'email' }],
  ],
  [
    'a deleted page',
    async (s) => s.client.del((await s.leaf('tags', 5))[0]),
    [{ kind: 'missing-page', index: 'tags' }],
  ],
  [
    'a deleted page of ids',
    async (s) => s.client.del((await s.leaf('id', 5))[0]),
    [{ kind: 'missing-page', index: 'id' }],
  ],
  [
    'a deleted root',
    (s) => s.client.del(s.keysOf(5).index('id')),
    [{ kind: 'missing-page', index: 'id' }],
  ],
  [
    'a deleted index',
    (s) =>
      Promise.all(s.keys.filter((key) => key.includes('idx:tags')).map((key) => s.client.del(key))),
    [{ kind: 'missing-page', index: 'tags' }],
  ],
  [
    'a root of the wrong type',
    (s) => s.retype(s.keysOf(5).index('tags')),
    [{ kind: 'wrong-type', index: 'tags' }],
  ],
  [
    'a page of the wrong type',
    async (s) => s.retype((await s.leaf('email', 5))[0]),
    [{ kind: 'wrong-type', index: 'email' }],
  ],
  [
    'an orphan page',
    (s) => s.client.zadd(`${s.keysOf(5).index('tags')}:0AAAAAAAA`, 0, ''),
    [{ kind: 'orphan-page', index: 'tags' }],
  ],
  [
    'a member in the wrong page',
    async (s) => s.client.zadd((await s.leaf('tags', 4))[0], 0, '\x01'),
    [{ kind: 'misplaced-member', index: 'tags' }],
  ],
  [
    'a score',
    (s) => s.leaf('id', 5).then(([key, member]) => s.client.zadd(key, 7, member)),
    [{ kind: 'damaged-page', index: 'id' }],
  ],
  [
    'an oversize page',
    (s) =>
      s
        .leaf('id', 5)
        .then(([key, member]) =>
          s.client.zadd(key, Array.from({ length: 5001 }, (_, i) => [0, member + i]).flat()),
        ),
    [{ kind: 'oversize-page', index: 'id' }],
  ],
];

const withDeadlines: Damage[] = [
  [
    'a deleted record with a deadline',
    (s) => s.record(12, null),
    [{ kind: 'missing-record', id: 12 }],
  ],
  [
    'a missing note',
    (s) => s.client.del(s.keysOf(12).note('12')),
    [{ kind: 'missing-note', id: 12 }],
  ],
  [
    'a wrong note',
    (s) => s.client.set(s.keysOf(12).note('12'), '[1,2]'),
    [{ kind: 'wrong-note', id: 12 }],
  ],
  [
    'a note of the wrong type',
    (s) => s.retype(s.keysOf(12).note('12')),
    [{ kind: 'wrong-note', id: 12 }],
  ],
  [
    'an orphan note',
    (s) => s.client.set(s.keysOf(77).note('77'), 'x'),
    [{ kind: 'orphan-note', id: 77 }],
  ],
  [
    'a missing deadline entry',
    async (s) => s.client.zrem(...(await s.leaf('_ttl', 12))),
    [{ kind: 'missing-member', index: '_ttl', id: 12 }],
  ],
  ['EXPIRE', (s) => s.client.expire(s.users.keyOf(5), 600), [{ kind: 'wrong-deadline', id: 5 }]],
  [
    'a sooner EXPIRE',
    (s) => s.client.expire(s.users.keyOf(12), 300),
    [{ kind: 'wrong-deadline', id: 12 }],
  ],
  ['PERSIST', (s) => s.client.persist(s.users.keyOf(12)), [{ kind: 'wrong-deadline', id: 12 }]],
];

const containing = (wanted) =>
  expect.arrayContaining(
    wanted.map((one) =>
      expect.objectContaining({ entity: 'user', key: expect.any(String), ...one }),
    ),
  );

describe.each([
  ['standalone', {}],
  ['cluster', { storage: 'protobuf', partitions: 2 }],
  ['cluster', { buckets: 3, group: 'sales' }],
])('on %s with %j', (topology, options: any) => {
  test.each(options.buckets ? anywhere : [...anywhere, ...withDeadlines])(
    '%s is found and mended',
    async (name, damage, wanted) => {
      const s = await scene(topology, options);
      const before = await everything(s.users);
      await damage(s);
      const records = name.startsWith('a deleted record') ? COUNT - 1 : COUNT;
      const found = await s.store.check();
      expect(found).toEqual({ records, problems: containing(wanted) });
      expect(await s.store.check()).toEqual(found);

      const repaired = await s.store.check({ repair: true });
      expect(repaired.records).toBe(records);
      expect(repaired.problems).not.toEqual([]);
      expect(repaired.problems.filter(({ mended }) => !mended)).toEqual([]);
      expect(await s.store.check()).toEqual({ records, problems: [] });
      expect(before).toEqual(expect.arrayContaining(await everything(s.users)));
      expect(await s.users.count({ where: { tags: { has: 'a:b' } } })).toBe(records);
    },
  );

  test('a record that cannot be read is reported, and left with its entries', async () => {
    const s = await scene(topology, options);
    await s.record(5, 'nonsense');
    const kind = options.storage || options.buckets ? 'corrupt-record' : 'wrong-type';
    expect(await s.store.check({ repair: true })).toEqual({
      records: COUNT,
      problems: [{ kind, entity: 'user', id: 5, key: s.users.keyOf(5), mended: false }],
    });
    expect(await s.client.exists(s.users.keyOf(5))).toBe(1);
  });
});

test('an edited record is indexed again, unless it shares a unique value', async () => {
  const s = await scene('standalone', {});
  await s.client.hset(s.users.keyOf(5), 'email', 'new@example.com');
  await s.client.hset(s.users.keyOf(6), 'email', rowOf(7).email);
  await s.client.hdel(s.users.keyOf(8), '_r');
  await s.client.set(`${s.keysOf(1).records}1x`, 'x');
  await s.store.check({ repair: true });
  expect((await s.users.findOne({ where: { email: 'new@example.com' } })).id).toBe(5);
  const { problems } = await s.store.check();
  expect(problems.toSorted((a, b) => a.kind.localeCompare(b.kind))).toMatchObject([
    { kind: 'corrupt-record', id: 8 },
    { kind: 'duplicate-value', index: 'email', id: 6, ownerId: 7 },
    { kind: 'stray-key' },
  ]);
});

test("a dead writer's reservations are no problem, and a repair settles them", async () => {
  const s = await scene('cluster', { partitions: 2 });
  await s.claim(5, '\0AAAAAAAA5');
  await s.claim(999, '\0AAAAAAAA999');
  expect(await s.store.check()).toEqual({ records: COUNT, problems: [] });
  expect(await s.store.check({ repair: true })).toEqual({ records: COUNT, problems: [] });
  const held = (id) => s.client.get(s.cellOf(rowOf(id).email).key);
  expect([await held(5), await held(999)]).toEqual(['5', null]);
});

test('a repair that was stopped keeps its index closed until another finishes it', async () => {
  const s = await scene('standalone', {});
  await s.client.del(s.keysOf(5).index('id'));
  const onProgress = () => {
    throw new Error('stopped');
  };
  await expect(s.store.check({ repair: true, onProgress })).rejects.toThrow('stopped');
  await s.users.insert(rowOf(99));
  await expect(s.users.count()).rejects.toThrow('is being rebuilt');
  await expect(s.users.find()).rejects.toThrow('is being rebuilt');
  const unfinished = { kind: 'unfinished-repair', index: 'id' };
  expect(await s.store.check()).toMatchObject({ records: COUNT + 1, problems: [unfinished] });
  expect((await s.store.check({ repair: true })).problems).toMatchObject([
    { ...unfinished, mended: true },
  ]);
  expect(await s.users.count()).toBe(COUNT + 1);
});
