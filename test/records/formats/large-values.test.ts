import { Index, PrimaryKey, Store } from 'keywright';
import { ownServer } from '../../redis/entities';
import { define } from '../../schema/define';
import { until } from '../../support/servers';
import { afterTest } from '../../support/store';
import { dump } from '../../tools/dump/text';

const COUNT = 64;
const VALUE = 'x'.repeat(500_000);
/** A step may pass its budget of 2 MiB by one record. */
const MOST_PER_STEP = 5;
const ids = Array.from({ length: COUNT }, (_, id) => id);

const entity = (options) =>
  define(
    {
      id: PrimaryKey({ type: 'int', tag: 1 }),
      rank: [Index(), { type: 'int', tag: 2 }],
      body: { type: String, tag: 3 },
    },
    options,
  );

const bytesOf = (value): number =>
  Array.isArray(value) ? value.reduce((sum, one) => sum + bytesOf(one), 0) : (value?.length ?? 0);

/** Opens stores on a server of their own, and counts the large values that each step moves. */
async function setUp() {
  const server = await ownServer();
  let most = 0;
  const open = async (entities, options = {}) => {
    const store = await Store.open({ redis: server.url, entities, ...options });
    afterTest(() => store.close());
    const { driver } = store.context.connection;
    for (const method of ['call', 'callEach', 'transact']) {
      const send = driver[method].bind(driver);
      driver[method] = async (command, args, ...rest) => {
        const reply = await send(command, args, ...rest);
        // A guard on a record in a bucket has the script read all of it.
        const guards = method === 'transact' ? String(args.filter((arg) => arg[0] === '[')) : '';
        const guarded = guards.match(/"HGET",\d+,"\d+"/g)?.length ?? 0;
        most = Math.max(most, guarded, Math.floor(bytesOf([args, reply]) / VALUE.length));
        return reply;
      };
    }
    return store;
  };
  const expectBounded = async (name: string, work: () => Promise<unknown>) => {
    most = 0;
    await work();
    expect({ name, most: Math.max(most, MOST_PER_STEP) }).toEqual({ name, most: MOST_PER_STEP });
  };
  return { open, expectBounded };
}

test.each([{ storage: 'hash' }, { storage: 'protobuf' }, { storage: 'protobuf', buckets: 4 }])(
  'each step is bounded by bytes, with %j',
  async (options) => {
    const { open, expectBounded } = await setUp();
    const Page = entity(options);
    /** Each use gets a new store, which knows nothing of the records' sizes. */
    const use = (name, work) =>
      expectBounded(name, async () => {
        const store = await open([Page]);
        await work(store.repository(Page), store);
        await store.close();
      });
    const expectAll = (pages) =>
      expect(pages.map(({ id, body }) => body === VALUE && id)).toEqual(ids);

    await use('insert', (pages) =>
      pages.insertMany(ids.map((id) => ({ id, rank: id, body: VALUE }))),
    );
    await use('findByIds', async (pages) => expectAll(await pages.findByIds(ids)));
    await use('findById', async (pages) => {
      expectAll(await Promise.all(ids.map((id) => pages.findById(id))));
    });
    await use('find', async (pages) => expectAll(await pages.find({ orderBy: { rank: 'asc' } })));
    await use('find a few', (pages) => pages.find({ limit: 20 }));
    await use('update', (pages) => Promise.all(ids.map((id) => pages.increment(id, 'rank'))));
    await use('check', async (_, store) => {
      expect(await store.check()).toEqual({ records: COUNT, problems: [] });
    });
    await use('dump', async (_, store) => {
      expect((await dump(store)).length).toBeGreaterThan(COUNT * VALUE.length);
    });
    const Moved = entity({ ...options, partitions: 2 });
    const store = await open([Moved], { migrating: true });
    const pages = store.repository(Moved);
    await expectBounded('migrate', () => store.migrate());
    await expectBounded('read', async () => expectAll(await pages.findByIds(ids)));
    await expectBounded('delete', async () => expect(await pages.deleteAll()).toBe(COUNT));
  },
  60_000,
);

test.each(['hash', 'protobuf'])('expiry and sweeps of %s records are bounded', async (storage) => {
  const { open, expectBounded } = await setUp();
  const Page = entity({ storage });
  const pages = (await open([Page])).repository(Page);
  await pages.insertMany(ids.map((id) => ({ id, rank: id, body: VALUE })));
  await expectBounded('sweep', async () => {
    await Promise.all(ids.map((id) => pages.expire(id, 0.05)));
    await until('all are swept', async () => (await pages.count()) === 0);
  });
});

test("a cache's values are bounded too", async () => {
  const { open, expectBounded } = await setUp();
  const cache = (await open([])).cache('page', { type: String });
  await expectBounded('set', () => Promise.all(ids.map((id) => cache.set(id, VALUE))));
  await expectBounded('getMany', async () => {
    expect((await cache.getMany(ids)).every((value) => value === VALUE)).toBe(true);
  });
});
