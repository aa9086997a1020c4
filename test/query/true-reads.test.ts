import { collect, ids, paged, range, shop } from '../support/shop';
import { seeded } from '../support/random';

/** Every fourth record comes and goes. The others match each filter, and only their score moves. */
const stays = (id) => id % 4 !== 0;
const row = (id) => ({ id, score: id, note: `n${id % 7}`, tags: ['a', 'b', `c${id % 5}`] });

const COMPOUND = [
  { where: { country: 'CN' } },
  { where: { country: 'CN' }, orderBy: { id: 'desc' } },
];
const OTHERS = [
  { where: { country: 'CN' }, orderBy: { note: 'asc' } },
  { where: { tags: { has: { in: ['a', 'b'] } } } },
  { where: { tags: { has: { gte: 'a' } } }, orderBy: { note: 'desc', id: 'asc' } },
  { where: { OR: [{ country: 'CN' }, { note: { startsWith: 'n' } }, { tags: { has: 'b' } }] } },
];

test.each([
  ['hash', 600, {}, 8, [...COMPOUND, ...OTHERS]],
  [
    'protobuf partitions',
    600,
    { storage: 'protobuf', partitions: 3 },
    16,
    [...COMPOUND, ...OTHERS],
  ],
  ['buckets', 600, { buckets: 4, indexes: 'compact' }, undefined, [...COMPOUND, ...OTHERS]],
  ['protobuf', 14_000, { storage: 'protobuf' }, undefined, COMPOUND],
])(
  'under writers, a record that stays comes once: %s, %i records',
  async (_, count, options, pageSize, queries) => {
    const { users, others } = await shop(options, { policy: { pageSize } });
    await users.insertMany(range(count).map(row));
    const random = seeded(count);
    let writing = true;
    let writes = 0;
    const write = (id) => {
      if (stays(id)) return others.update(id, { score: random.int(2 * count) - count / 2 });
      return others
        .replace(random.chance(0.5) ? row(id) : { id, country: 'DE', bio: 'out' })
        .then(() => random.chance(0.3) && others.delete(id));
    };
    const writers = range(16).map(async () => {
      for (; writing; writes++) await write(random.int(count));
    });
    try {
      for (const query of queries) {
        for (const read of [
          () => users.find(query),
          () => paged(users, query, count / 10),
          () => collect(users.iterate(query)),
        ]) {
          const found = await read();
          expect(found.filter(({ bio }) => bio)).toEqual([]);
          const steady = ids(found)
            .filter(stays)
            .sort((a, b) => a - b);
          expect([query, steady]).toEqual([query, range(count).filter(stays)]);
        }
      }
    } finally {
      writing = false;
      await Promise.all(writers);
    }
    expect(writes).toBeGreaterThan(100);
  },
);
