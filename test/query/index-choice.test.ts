import { Index } from 'keywright';
import { defineUser, range, refused, shop } from '../support/shop';

let box, users;
beforeEach(async () => {
  ({ users } = box = await shop());
  const row = (id) => ({ id, email: `u${id}`, score: id, note: id < 3 ? 'rare' : 'common' });
  await users.insertMany(range(200).map((id) => ({ ...row(id), tags: ['all', `t${id}`] })));
});

test.each([
  [{ note: 'rare', tags: { has: 'all' } }, undefined, 'note range note, tags left, index'],
  [{ note: 'common', tags: { has: 't7' } }, undefined, 'tags range tags, note left, index'],
  [{ note: 'rare' }, { score: 'asc' }, 'note range note, none left, memory'],
  [{ note: 'common' }, { score: 'asc' }, 'score scan none, note left, index'],
])('%j by %j reads %s', async (where, orderBy, expected) => {
  const { branches, sort } = await users.explain({ where, orderBy, limit: 5 });
  const names = (conditions) => Object.keys(conditions).join('+') || 'none';
  const described = branches.map(
    ({ index, access, bounds, filter }) =>
      `${index} ${access} ${names(bounds)}, ${names(filter)} left, ${sort}`,
  );
  expect(described).toEqual([expected]);
});

test.each([
  [{ where: { bio: null } }, "@Index(['bio'])", 200],
  [{ where: { stock: { gt: 1 }, active: true } }, "@Index(['active', 'stock'])", 0],
  [{ where: { active: true }, orderBy: { born: 'asc' } }, "@Index(['active', 'born'])", 0],
  [{ where: { OR: [{ score: 1 }, { 'contact.phone': '1' }] } }, "@Index(['contact.phone'])", 1],
  [{ orderBy: { born: 'desc' } }, "@Index(['born'])", 200],
  [{ where: { tags: { not: { has: 't1' } } } }, 'scan: true', 199],
])('%j needs %s', async (query, fix, matches) => {
  const naming = { message: expect.stringContaining(fix) };
  await refused(users.find(query), 'UnindexedQueryError', naming);
  await refused(users.findPage({ ...query, limit: 1 }), 'UnindexedQueryError', naming);
  await refused(users.iterate(query).next(), 'UnindexedQueryError', naming);
  expect(await users.find({ ...query, scan: true })).toHaveLength(matches);
});

test('an index added after records exist gives no partial answer', async () => {
  const Indexed = defineUser();
  Index(['bio'])(Indexed);
  const newer = (await box.open([Indexed])).repository(Indexed);
  await newer.insert({ id: 500 });
  const naming = { message: expect.stringContaining('migrate') };
  await refused(newer.find({ where: { bio: null } }), 'UnindexedQueryError', naming);
  await refused(newer.count({ where: { bio: null } }), 'UnindexedQueryError', naming);
  expect(await newer.count({ where: { bio: null }, scan: true })).toBe(201);
});
