import { Redis } from 'ioredis';
import { Store } from 'keywright';
import { startRedis, until } from '../../support/servers';
import { FORMATS, collect, defineUser, range } from '../../support/shop';

const FORBIDDEN = ['keys', 'flushall', 'flushdb', 'config', 'watch'];
/** A key's hashtag, without the number of its partition. */
const owner = (key) => /\{([^}.]+)/.exec(key)?.[1];

let server, client;
beforeAll(async () => {
  server = await startRedis();
  client = new Redis(server.url);
  await client.ping();
});
afterAll(async () => {
  client.disconnect();
  await server.stop();
});

/** What the server runs during `work`, each command with whether a script sent it. */
async function monitored(work) {
  const monitor = await client.monitor();
  const seen = [];
  monitor.on('monitor', (_, [name, ...args], source) =>
    seen.push({ name: name.toLowerCase(), args, scripted: source === 'lua' }),
  );
  try {
    await work();
    await client.echo('end');
    await until('MONITOR has caught up', () => seen.at(-1)?.name === 'echo');
  } finally {
    monitor.disconnect();
  }
  return [...seen];
}

async function useEveryWrite(prefix, options) {
  const User = defineUser(options);
  const policy = { pageSize: 4 };
  const store = await Store.open({ redis: server.url, prefix, entities: [User], policy });
  const users = store.repository(User);
  try {
    await users.insertMany(range(30).map((id) => ({ id, email: `u${id}`, tags: ['a'] })));
    await users.findOrInsert({ where: { email: 'new' } }, { id: 50 });
    await users.replace({ id: 1, email: 'other' });
    await users.save(Object.assign(await users.findById(2), { note: 'n' }));
    await users.update(3, { bio: 'b' });
    await users.increment(4, 'score');
    await store.transaction((tx) => tx.repository(User).increment(4, 'score'));
    if (!options.buckets) {
      await users.expire(5, 0.001);
      await users.findById(6, { touch: 600 });
      await users.persist(6);
      await until('the record has expired', async () => (await users.count()) === 30);
    }
    await users.updateMany({ where: { tags: { has: 'a' } } }, { country: 'DE' });
    await collect(users.iterate({ where: { country: 'DE' } }));
    await users.delete(7);
    await users.deleteAll();
  } finally {
    await store.close();
  }
}

test.each([...FORMATS, ['partitions', { partitions: 3 }]])(
  'each write is in a MULTI, which only partitions share, and scripts write only their KEYS: %s',
  async (format, options) => {
    const seen = await monitored(() => useEveryWrite(format.replace(' ', '-'), options));
    const names = [...new Set(seen.map(({ name }) => name))];
    expect(names.filter((name) => FORBIDDEN.includes(name))).toEqual([]);
    const infos = await client.command('INFO', ...names);
    const about = new Map<string, any>(names.map((name, i) => [name, infos[i]]));
    let hashtags, declared;
    let writes = 0;
    for (const { name, args, scripted } of seen) {
      const [, , flags, first, last, step] = about.get(name);
      const end = last < 0 ? args.length + last : last - 1;
      let keys = first > 0 ? args.slice(first - 1, end + 1).filter((_, i) => i % step === 0) : [];
      if (name.startsWith('eval')) keys = declared = args.slice(2, 2 + Number(args[1]));
      if (scripted) {
        const hashtagOf = (key) => key.slice(0, key.indexOf('}'));
        const allowed = (key) =>
          declared.includes(key) ||
          (flags.includes('readonly') && declared.some((one) => hashtagOf(one) === hashtagOf(key)));
        expect(keys.filter((key) => !allowed(key))).toEqual([]);
      }
      if (name === 'multi') hashtags = new Set();
      for (const key of keys) hashtags?.add(owner(key));
      if (flags.includes('write')) {
        writes++;
        expect([name, hashtags && [...hashtags]]).toEqual([name, [expect.any(String)]]);
      }
      if (name === 'exec') hashtags = undefined;
    }
    expect(writes).toBeGreaterThan(100);
  },
);
