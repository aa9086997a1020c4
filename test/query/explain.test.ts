import { Redis } from 'ioredis';
import { Store } from 'keywright';
import { startRedis } from '../support/servers';
import { defineUser, range } from '../support/shop';

const User = defineUser();
let server, admin, store, users;

beforeAll(async () => {
  server = await startRedis();
  admin = new Redis(server.url);
  store = await Store.open({ redis: server.url, prefix: 'explain', entities: [User] });
  users = store.repository(User);
  const row = (id) => ({
    id,
    email: `u${id}`,
    score: id,
    country: id % 100 ? 'CN' : 'DE',
    note: id < 10 ? 'rare' : 'common',
  });
  await users.insertMany(range(5000).map(row));
  // Page splits in the background read indexes too.
  await store.sessions.tables[0].flush();
});
afterAll(async () => {
  admin.disconnect();
  await store.close();
  await server.stop();
});

/** The names of the indexes whose members the server reads for a call, in order of first use. */
async function indexesRead(call) {
  await admin.call('CONFIG', 'SET', 'slowlog-max-len', '100000');
  await admin.call('CONFIG', 'SET', 'slowlog-log-slower-than', '0');
  await admin.call('SLOWLOG', 'RESET');
  await call();
  const log = await admin.call('SLOWLOG', 'GET', '100000');
  const keys = log
    .reverse()
    .map(([, , , command]) => command)
    .filter(([name]) => /^Z(REV)?RANGEBYLEX$/i.test(name))
    .map(([, key]) => key);
  const names = ['id', 'email', 'score', 'note', 'country_score'];
  return [
    ...new Set(keys.map((key) => names.find((name) => key.split(':').includes(name)) ?? key)),
  ];
}

const [CN, DE] = [{ country: 'CN' }, { country: 'DE' }];

test.each([
  [{ where: { email: { startsWith: 'u1' } } }, ['email']],
  [{ where: { note: 'rare', score: { gt: 2 } } }, ['note']],
  [{ where: { note: 'common', score: { lt: 30 } } }, ['score']],
  [{ where: { note: 'rare' }, orderBy: { score: 'asc' } }, ['note']],
  [{ where: { note: 'common' }, orderBy: { score: 'asc' } }, ['score']],
  [{ where: { OR: [{ note: 'rare' }, { score: { gt: 5 } }] } }, ['note', 'score']],
  [{ orderBy: { score: 'asc', bio: 'asc' } }, ['score']],
  [{ where: CN }, ['country_score']],
  [{ where: CN, cursor: null }, ['id']],
  [{ where: CN, orderBy: { id: 'desc' } }, ['id']],
  [{ where: CN, orderBy: { bio: 'asc' } }, ['country_score']],
  [{ where: DE, cursor: null }, ['country_score']],
  [{ where: DE, orderBy: { bio: 'asc' } }, ['country_score']],
])('explain of %j names %j, and those are read', async (given, expected) => {
  const query = { ...given, limit: 20 };
  const { branches } = await users.explain(query);
  expect(branches.map(({ index }) => index)).toEqual(expected);
  const run = () => ('cursor' in query ? users.findPage(query) : users.find(query));
  expect(await indexesRead(run)).toEqual(expected);
});

test('many values of the first field of a compound index are read from that index', async () => {
  const query = { where: { country: { in: ['DE', ...range(3000).map(String)] } } };
  expect((await users.explain(query)).branches).toMatchObject([{ index: 'country_score' }]);
  expect(await indexesRead(() => users.find(query))).toEqual(['country_score']);
  expect(await users.find(query)).toHaveLength(50);
});
