import { Index } from 'keywright';
import { family, openFamily } from '../orm/relations/family';
import { define, nested } from '../schema/define';
import { sandbox } from '../support/store';

const refusal = (text) => ({ name: 'ValidationError', message: expect.stringContaining(text) });
const INSIDE_JSON = "cannot look inside a 'json' field, so declare it as a nested class";

const HABITS: [object, string][] = [
  [{ take: 5 }, 'write limit: 20'],
  [{ skip: 5 }, 'write offset: 20'],
  [{ order: { score: 'DESC' } }, "write orderBy: { field: 'desc' }"],
  [{ sort: '-score' }, 'write orderBy'],
  [{ relations: ['team'] }, "write include: ['relation']"],
  [{ populate: 'team' }, 'write include'],
  [{ cursor: { id: 1 } }, 'use findPage'],
  [{ name: 'secret' }, 'inside `where`'],
  [{ 'home.city': 'secret' }, 'inside `where`'],
  [{ OR: [] }, 'inside `where`'],
  [{ where: [{ score: 1 }] }, 'write { OR: [filter, filter] }'],
  [{ where: { $and: [] } }, 'AND: [filter, filter]'],
  [{ where: { $nor: [] } }, 'NOT: filter'],
  [{ where: { search: 'a' } }, 'beside `where`'],
  [{ where: { $or: [] } }, 'write OR:'],
  [{ where: { _id: 1 } }, 'its id is id'],
  [{ where: { nmae: 1 } }, 'use one of id, name, score'],
  [{ where: { 'home.town': 1 } }, 'use one of city'],
  [{ where: { name: { equals: 'secret' } } }, 'write { eq: value }'],
  [{ where: { name: { notIn: [] } } }, 'write { not: { in: [a, b] } }'],
  [{ where: { name: { mode: 'insensitive' } } }, 'caseInsensitive: true'],
  [{ where: { name: /secret/ } }, 'write { startsWith: text }'],
  [{ where: { name: ['secret'] } }, 'write { in: [a, b] }'],
  [{ where: { score: { $gt: 1 } } }, 'write { gt: value }'],
  [{ where: { score: { $ne: 1 } } }, 'write { not: value }'],
  [{ where: { score: { between: [1, 2] } } }, '{ gte: low, lte: high }'],
  [{ where: { score: { startsWith: '1' } } }, 'it takes eq, in, not, gt, gte, lt, lte.'],
  [{ where: { score: { _type: 'moreThan', _value: 1 } } }, 'write { gt: value }'],
  [{ where: { tags: { hasSome: [] } } }, 'write { has: { in: [a, b] } }'],
  [{ where: { home: { city: 'secret' } } }, "as in 'home.field'"],
  [{ where: { 'extra.a': 1 } }, INSIDE_JSON],
  [{ where: { extra: { path: ['a'] } } }, INSIDE_JSON],
  [{ orderBy: { 'extra.a': 'asc' } }, INSIDE_JSON],
  [{ select: ['extra.a'] }, INSIDE_JSON],
  [{ orderBy: [{ score: 'asc' }] }, "one object, like { score: 'desc'"],
  [{ orderBy: { home: { city: 'asc' } } }, "{ 'home.field': 'asc' }"],
  [{ select: { name: true } }, "like ['name']"],
];

test.each(['hash', 'protobuf'])(
  'a habit of another mapper is told what to write: %s',
  async (storage) => {
    const fields = {
      name: { type: String, tag: 2 },
      score: [{ type: Number, tag: 3 }, Index],
      tags: { type: [String], tag: 4 },
      home: { type: nested({ city: { type: String, tag: 1 } }), tag: 5 },
      extra: { type: 'json', tag: 6 },
    };
    const Thing = define(fields, { storage });
    const things = (await (await sandbox()).open([Thing])).repository(Thing) as any;
    for (const [query, hint] of HABITS) {
      const error = await things.find(query).catch((thrown) => thrown);
      expect([query, error]).toMatchObject([query, refusal(hint)]);
      expect(error.message).not.toContain('secret');
    }
    for (const method of ['findOne', 'count', 'deleteMany'])
      await expect(things[method]({ score: 1 })).rejects.toMatchObject(refusal('inside `where`'));
    await expect(things.updateMany({ where: { score: 1 }, data: {} }, {})).rejects.toMatchObject(
      refusal('updateMany({ where }, patch)'),
    );
  },
);

test('a filter on a relation is told of its field', async () => {
  const { parents, children } = await openFamily(await sandbox(), family('cascade'));
  await expect(children.find({ where: { parent: { id: 1 } } })).rejects.toMatchObject(
    refusal('name its field parentId'),
  );
  await expect(parents.find({ select: ['children'] })).rejects.toMatchObject(
    refusal("include: ['children']"),
  );
});
