import { PartitionKey } from 'keywright';
import { allPages, define, randomRecord, randomWhere, TEXT, VALUES } from '../query/random-queries';
import { matches, sorted } from '../query/reference';
import { seeded } from '../support/random';
import { sandbox } from '../support/store';
import { TENANTS } from './shop';

const keys = (records) => records.map(({ tenant, id }) => [tenant, id]);

describe.each([
  ['text tenants', 'standalone', { partitions: 2 }, String, TENANTS.slice(0, 8), Number],
  ['protobuf', 'cluster', { storage: 'protobuf' }, Number, [-70, -1, 0, 1, 64, 640], String],
])(
  'queries agree with a plain array: %s',
  (name, topology, options, type, tenants: any[], idType) => {
    test('in one scope and across all', async () => {
      const random = seeded(Number(process.env.KEYWRIGHT_SEED ?? 1) * 1000 + name.length);
      const Item: any = define(options, idType);
      PartitionKey({ type, tag: 20 })(Item.prototype, 'tenant');
      const store = await (await sandbox(topology)).open([Item], { policy: { pageSize: 8 } });
      const idOf = (i) => (idType === String ? `${TEXT[i % TEXT.length]}${i % 3}` : i * 3 - 20);
      const records = tenants.flatMap((tenant) =>
        Array.from({ length: 1 + random.int(30) }, (_, i) => ({
          ...randomRecord(random, idOf(i), i),
          tenant,
        })),
      );
      await Promise.all(records.map((one) => store.scope(one.tenant).repository(Item).insert(one)));
      const id = records.map((record) => record.id);
      const fields = { ...VALUES, id, tenant: tenants, code: ['c1', 'c10', 'c9', 'none'] };

      for (let round = 0; round < 120; round++) {
        const scope = round % 2 ? random.pick(tenants) : undefined;
        const source = scope === undefined ? store.acrossScopes() : store.scope(scope);
        const items: any = source.repository(Item);
        const where = randomWhere(random, fields);
        const sortBy = random.list(3, () =>
          random.pick([...Object.keys(fields), 'country', 'active', 'tenant']),
        );
        const orderBy = Object.fromEntries(
          sortBy.map((one) => [one, random.pick(['asc', 'desc'])]),
        );
        const query: any = { where, orderBy, scan: true };
        // Ties go by id and then by tenant, and nothing after the id counts.
        const direction = Object.values(orderBy).at(-1) ?? 'asc';
        const named = Object.entries({ ...orderBy, id: orderBy.id ?? direction });
        const upToId = Object.fromEntries(
          named.slice(0, named.findIndex(([one]) => one === 'id') + 1),
        );
        const order = { ...upToId, tenant: upToId.tenant ?? upToId.id };
        const own = records.filter(({ tenant }) => (scope ?? tenant) === tenant);
        const expected = keys(
          sorted(
            own.filter((record) => matches(record, where)),
            order,
          ),
        );
        const check = (what, found) => {
          const inOrder = keys(sortBy.length > 0 ? found : sorted(found, order));
          expect({ what, scope, query, inOrder }).toEqual({
            what,
            scope,
            query,
            inOrder: expected,
          });
        };

        const all = await items.find(query);
        check('find', all);
        // Across scopes the partition key comes unasked.
        const select = scope === undefined ? ['id'] : ['tenant'];
        check('pages', await allPages(items, { ...query, select }, 5 + random.int(30)));
        const iterated = [];
        for await (const item of items.iterate(query)) iterated.push(item);
        check('iterate', iterated);
        const [offset, limit] = [random.int(20), random.int(20)];
        const part = keys(await items.find({ ...query, offset, limit }));
        if (sortBy.length > 0) expect(part).toEqual(expected.slice(offset, offset + limit));
        else expect(part).toEqual(keys(all).slice(offset, offset + limit));
        const count = await items.count({ where, scan: true });
        expect({ where, count }).toEqual({ where, count: expected.length });
      }
      expect((await store.check()).problems).toEqual([]);
    });
  },
);
