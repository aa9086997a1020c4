import { Store } from 'keywright';
import { connect, topologies } from '../../support/servers';
import { afterTest, sandbox } from '../../support/store';
import { FORMATS, defineUser, expectClean, ids, paged, range, refused } from '../../support/shop';

const CLIENTS = ['keyPrefix', 'auto-pipelining', 'RESP2', 'RESP3', 'stringNumbers'];

describe.each(topologies)('%s', (topology) => {
  describe.each(CLIENTS)('a client with %s gives the same results', (kind) => {
    test.each(FORMATS.slice(0, 3))('%s', async (_, options) => {
      const box = await sandbox(topology);
      const settings = {
        keyPrefix: { keyPrefix: `${box.prefix}:` },
        'auto-pipelining': { enableAutoPipelining: true },
        RESP2: { protocol: 2 },
        RESP3: { protocol: 3 },
        stringNumbers: { stringNumbers: true },
      }[kind];
      const redis = connect(topology, { ...settings, redisOptions: settings } as any);
      afterTest(() => redis.disconnect());
      const User = defineUser(options);
      const prefix = kind === 'keyPrefix' ? 'shop' : box.prefix;
      const store = await Store.open({ redis, prefix, entities: [User], policy: { pageSize: 8 } });
      afterTest(() => store.close());
      const users = store.repository(User);
      const bytes = Buffer.from([0xc3, 0x28, 0xfe]);

      await users.insertMany(range(30).map((id) => ({ id, email: `u${id}`, score: -id, bytes })));
      await refused(users.insert({ id: 50, email: 'u1' }), 'UniqueViolationError', { ownerId: 1 });
      expect(await users.findOne({ where: { email: 'u3' } })).toMatchObject({ id: 3, bytes });
      expect(await users.findById(3, { select: ['bytes'] })).toEqual({ id: 3, bytes });
      expect(await users.increment(0, 'score', 2)).toBe(2);
      expect(ids(await paged(users, { orderBy: { score: 'desc' } }, 7))).toEqual(range(30));
      expect(await store.transaction((tx) => tx.repository(User).delete(29))).toBe(true);
      expect(await users.deleteMany({ where: { score: { lte: -20 } } })).toBe(9);
      expect([await users.exists(1), await users.exists(25), await users.ttl(1)]).toEqual([
        true,
        false,
        null,
      ]);
      if (!options.buckets) {
        await users.expire(1, 600);
        expect(await users.ttl(1)).toBeGreaterThan(500);
      }
      expect(await users.count()).toBe(20);
      await expectClean(store, 20);

      await store.close();
      expect(await redis.ping()).toBe('PONG');
      const stored = (kind === 'keyPrefix' ? `${box.prefix}:` : '') + users.keyOf(1);
      expect(await box.keys()).toContain(stored);
    });
  });
});
