import { Index, PrimaryKey } from 'keywright';
import { define } from '../../schema/define';
import { topologies } from '../../support/servers';
import { sandbox } from '../../support/store';

const FORMATS = [
  { storage: 'hash' },
  { storage: 'protobuf' },
  { storage: 'hash', buckets: 1000 },
  { storage: 'protobuf', buckets: 1000 },
];
const fields = () => ({
  id: PrimaryKey({ type: 'int', tag: 1 }),
  email: [Index({ unique: true }), { type: String, tag: 2 }],
});
const range = (count) => Array.from({ length: count }, (_, i) => i);

async function setUp(topology, options) {
  const box = await sandbox(topology);
  const User = define(fields(), options);
  const store = await box.open([User]);
  const users = store.repository(User);
  await users.insertMany(range(3).map((id) => ({ id, email: `e${id}` })));
  return { box, store, users };
}

describe.each(topologies)('on %s', (topology) => {
  test.each(FORMATS)('every read refuses a key of another type, with %j', async (options) => {
    const { box, store, users } = await setUp(topology, options);
    const key = users.keyOf(1);
    await box.client.del(key);
    await box.client.sadd(key, 'a');
    const reads = [
      () => users.findById(1),
      () => users.findById(1, { select: ['email'] }),
      () => users.findByIds([0, 1, 2]),
      () => users.findByIds(range(100)),
      () => users.exists(1),
      () => users.ttl(1),
      () => users.find(),
      () => users.findOne({ where: { email: 'e1' } }),
      () => users.update(1, { email: 'new' }),
      () => users.delete(1),
      () => store.transaction(() => users.findById(1)),
      () => store.transaction(() => users.exists(1)),
    ];
    for (const read of reads) {
      await expect(read()).rejects.toMatchObject({ name: 'CorruptRecordError', key });
      // Hits bring blobs back to MGET, and a neighbour in the same batch is unharmed.
      for (let i = 0; i < 8; i++) await users.findById(0);
      const [, other, missing] = await Promise.allSettled(
        [1, 2, 7].map((id) => users.findById(id)),
      );
      expect([other, missing]).toMatchObject([{ value: { id: 2 } }, { value: null }]);
      for (let i = 0; i < 8; i++) await users.findById(0);
    }
    expect([await users.exists(2), await users.exists(7)]).toEqual([true, false]);
    expect((await store.check()).problems).not.toEqual([]);
  });
});

test('a protobuf hit is one MGET, and frequent misses take one call each', async () => {
  const { store, users } = await setUp('standalone', { storage: 'protobuf' });
  const calls = jest.spyOn(store.context.connection.driver, 'call');
  for (const id of range(3)) await users.findById(id);
  expect(calls.mock.calls.map(([command]) => command)).toEqual(['mget', 'mget', 'mget']);
  await users.findById(10);
  calls.mockClear();
  for (const id of range(5)) expect(await users.findById(20 + id)).toBeNull();
  expect(calls).toHaveBeenCalledTimes(5);
});
