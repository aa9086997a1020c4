import { Store } from 'keywright';
import { defineUser, range } from '../support/shop';
import { startRedis } from '../support/servers';

const User = defineUser();
let server;
const stores = [];

beforeAll(async () => {
  server = await startRedis();
  for (const count of [1200, 12_000]) {
    const store = await Store.open({ redis: server.url, prefix: `n${count}`, entities: [User] });
    stores.push(store);
    const row = (id) => ({ id, email: `u${id}`, score: id, country: id % 2 ? 'CN' : 'DE' });
    const more = (id) => ({ note: id < 10 ? 'rare' : 'common', tags: ['all', `t${id % 3}`] });
    await store
      .repository(User)
      .insertMany(range(count).map((id) => ({ ...row(id), ...more(id) })));
    // Page splits in the background would count as commands of a query.
    await store.sessions.tables[0].flush();
  }
});
afterAll(async () => {
  await Promise.all(stores.map((store) => store.close()));
  await server.stop();
});

/** The commands that the server runs for a call, in scripts too, and the bytes that it sends. */
async function costOf(call) {
  await call();
  await server.call('CONFIG', 'RESETSTAT');
  await call();
  const stats = await server.call('INFO', 'stats');
  const figure = (name) => Number(new RegExp(`${name}:(\\d+)`).exec(stats)[1]);
  return { commands: figure('total_commands_processed'), bytes: figure('total_net_output_bytes') };
}

async function expectFlat(prepare) {
  const costs = [];
  for (const store of stores) costs.push(await costOf(await prepare(store.repository(User))));
  const [small, large] = costs;
  expect(large.commands).toBeLessThan(small.commands * 1.3 + 30);
  expect(large.bytes).toBeLessThan(small.bytes * 1.3 + 1000);
}

test.each([
  { where: { email: 'u7' } },
  { where: { note: 'common' } },
  { where: { country: 'CN' } },
  { where: { country: 'CN', score: { gte: 500 } }, orderBy: { score: 'desc' } },
  { where: { country: { in: ['CN', 'DE'] } }, orderBy: { score: 'asc' } },
  { where: { note: 'rare', tags: { has: 'all' } } },
  { where: { note: 'rare' }, orderBy: { score: 'desc' } },
  { where: { note: 'common' }, orderBy: { score: 'desc' } },
  { where: { tags: { has: { in: ['all', 't1'] } } } },
  { where: { OR: [{ note: 'rare' }, { country: 'CN' }] }, orderBy: { score: 'asc' } },
  { orderBy: { country: 'asc', score: 'desc' } },
  { orderBy: { id: 'desc' } },
])('the first 20 of %j cost the same in ten times the records', async (query) => {
  await expectFlat((users) => () => users.find({ ...query, limit: 20 }));
  await expectFlat((users) => () => users.findPage({ ...query, limit: 20 }));
});

test.each([{}, { country: 'CN' }, { score: { gt: 5 } }, { tags: { has: 'all' } }])(
  'a count of %j loads no records, and takes a command for each index page',
  async (where) => {
    const count = () => stores[1].repository(User).count({ where });
    const [matches, { commands, bytes }] = [await count(), await costOf(count)];
    expect(commands).toBeLessThan(matches / 60 + 10);
    expect(bytes).toBeLessThan(matches / 15 + 100);
  },
);

test('a deep page costs the same', () =>
  expectFlat(async (users) => {
    const query = { orderBy: { score: 'asc' }, limit: 20 };
    const { cursor } = await users.findPage({ ...query, offset: (await users.count()) - 100 });
    return () => users.findPage({ ...query, cursor });
  }));

test('select leaves the other fields of a hash on the server', async () => {
  const users = stores[0].repository(User);
  await users.update(1, { bio: 'x'.repeat(100_000) });
  const { bytes } = await costOf(() => users.find({ where: { score: 1 }, select: ['email'] }));
  expect(bytes).toBeLessThan(1000);
});
