import { contents, ids, range, refused, shop } from '../support/shop';

let box, users;
beforeEach(async () => {
  ({ users } = box = await shop());
  await users.insertMany(range(10).map((id) => ({ id, email: `u${id}`, score: id % 3 })));
});

test('a filter from a request body is refused, and touches nothing', async () => {
  const before = await contents(box);
  const bodies = [
    ...['null', '[]', '"score"', '{"typo":1}', '{"__proto__":{"score":1}}', '{"constructor":1}'],
    ...['{"email":{"$ne":null}}', '{"email":{}}', '{"email":["u1"]}', '{"email":{"eq":null}}'],
    ...[
      '{"email":{"eq":{"not":null}}}',
      '{"email":{"in":"u1"}}',
      '{"email":{"in":[{"not":null}]}}',
    ],
    ...['{"score":"1"}', '{"score":{"startsWith":"1"}}', '{"score":{"gt":null}}', '{"tags":"a"}'],
    ...['{"email":{"has":"u"}}', '{"active":{"gt":false}}', '{"contact":{"mail":"a"}}'],
    ...['{"OR":{"score":1}}', '{"OR":[null]}', '{"email.length":2}', '{"email":{"toString":1}}'],
  ].map((body) => JSON.parse(body));
  const unset = [undefined, { eq: undefined }, { not: undefined }, { in: [undefined] }];
  bodies.push(
    ...unset.map((email) => ({ score: 1, email })),
    { OR: undefined },
    { OR: [{ email: undefined }] },
  );
  for (const where of bodies) {
    const query = { where, scan: true };
    const calls = [users.find(query), users.count(query), users.deleteMany(query)];
    const outcomes: any[] = await Promise.allSettled([
      ...calls,
      users.updateMany(query, { bio: 'b' }),
    ]);
    expect([where, outcomes.map(({ reason }) => reason?.name)]).toEqual([
      where,
      Array(4).fill('ValidationError'),
    ]);
  }
  expect(await contents(box)).toEqual(before);
});

test.each([
  { limit: -1 },
  { limit: '5' },
  { offset: 1.5 },
  { orderBy: { score: 'up' } },
  { orderBy: { tags: 'asc' } },
  { orderBy: 'score' },
  { select: 'score' },
  { scan: 'false' },
  { email: 'u1' },
])('the options %j are refused', (query) => refused(users.find(query), 'ValidationError'));

test('findOne without a filter value never gives an arbitrary record', async () => {
  await refused(users.findOne(undefined), 'ValidationError');
  await refused(users.findOne({ where: { id: undefined } }), 'ValidationError');
});

test('text that is syntax to Redis or Lua matches nothing', async () => {
  for (const text of ['*', '-', '+', '[u', '(u', 'u?', '\0', 'u1\0', '"]]', 'u1\r\nPING', '%75']) {
    for (const email of [text, { startsWith: text }, { in: [text] }]) {
      expect(await users.find({ where: { email } })).toEqual([]);
    }
  }
  expect(await users.count({ where: { OR: [] } })).toBe(0);
  expect(await users.count({ where: { email: { in: [] } } })).toBe(0);
});

test('a filter that is too deep or too wide is a LimitError', async () => {
  const deep = (wrap) => range(10_000).reduce(wrap, { score: 1 });
  for (const where of [
    deep((inner) => ({ OR: [inner] })),
    { score: deep((inner) => ({ not: inner })) },
    { score: { in: range(5001) } },
    { OR: range(1001).map((score) => ({ score })) },
  ]) {
    await refused(users.find({ where }), 'LimitError');
  }
  await expect(users.count({ where: { score: { in: range(5000) } } })).resolves.toBe(10);
});

describe('a cursor', () => {
  const query = { where: { country: 'CN' }, orderBy: { score: 'desc' }, limit: 4 };

  test('continues in another store, with another limit, after its record is gone', async () => {
    const { items, cursor } = await users.findPage(query);
    expect([ids(items), cursor]).toEqual([[8, 5, 2, 7], expect.stringMatching(/^[\w-]+$/)]);
    await users.delete(7);
    const rest = await box.others.findPage({ ...query, limit: 6, cursor });
    expect([ids(rest.items), rest.cursor]).toEqual([[4, 1, 9, 6, 3, 0], null]);
  });

  test('is refused when damaged or from another query', async () => {
    const { cursor } = await users.findPage(query);
    const flipped = range(cursor.length).map(
      (i) => cursor.slice(0, i) + (cursor[i] === 'A' ? 'B' : 'A') + cursor.slice(i + 1),
    );
    for (const bad of [...flipped, cursor.slice(0, -1), `${cursor}A`, '', 7, {}, [cursor]]) {
      await refused(users.findPage({ ...query, cursor: bad }), 'ValidationError');
    }
    for (const other of [
      { where: { country: 'DE' } },
      { orderBy: { score: 'asc' } },
      { orderBy: {} },
    ]) {
      await refused(users.findPage({ ...query, ...other, cursor }), 'ValidationError');
    }
  });
});
