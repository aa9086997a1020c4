import { setTimeout as sleep } from 'node:timers/promises';
import {
  Entity,
  Field,
  Index,
  ManyToOne,
  PartitionKey,
  PrimaryKey,
  SchemaError,
  ValidationError,
} from 'keywright';
import { seeded } from '../../support/random';
import { topologies } from '../../support/servers';
import { sandbox } from '../../support/store';
import { defineUser, isHit, proxied, staleWindow, untilCached, user } from './setup';

const FORMS = [{}, { storage: 'protobuf' }, { buckets: 2 }, { partitions: 4 }];

async function setUp(topology = 'standalone', entity = {}, max = 100) {
  const box = await sandbox(topology);
  const User = defineUser(entity, { max });
  const [store, otherStore] = [await box.open([User]), await box.open([User])];
  const [users, other] = [store.repository(User), otherStore.repository(User)];
  await users.insertMany([user(1), user(2), user(3)]);
  return { ...box, User, store, users, other };
}

describe.each(topologies)('%s', (topology) => {
  test.each(FORMS)('%j: each kind of read is cached, and follows writes', async (entity) => {
    const { users, other } = await setUp(topology, entity);
    const reads = [
      () => users.findOne({ where: { email: '1@x' } }),
      () => users.findById(1),
      () => users.findOne({ where: { id: 1 } }),
      async () => (await users.findByIds([2, 1]))[1],
    ];
    for (const [at, read] of reads.entries()) {
      await untilCached(read);
      await users.update(1, { name: `own ${at}` });
      expect(await read()).toEqual(user(1, `own ${at}`));
      await untilCached(read);
      await other.update(1, { name: `other ${at}` });
      await staleWindow();
      await untilCached(read);
      expect(await read()).toEqual(user(1, `other ${at}`));
    }
    await users.delete(1);
    for (const read of reads) expect(await read()).toBeNull();
  });

  test.each([1, 2, 3, 4])('two stores agree with a model, seed %i', async (seed) => {
    const { User, store, users, other } = await setUp(topology, FORMS[seed - 1], 4);
    const random = seeded(seed);
    const model = new Map([1, 2, 3].map((id) => [id, user(id)]));
    const holderOf = (email) => [...model.values()].find((one) => one.email === email) ?? null;
    for (let turn = 0; turn < 8; turn++) {
      const repository = turn % 2 ? other : users;
      for (let step = 0; step < 60; step++) {
        const [id, email] = [1 + random.int(6), `${1 + random.int(8)}@x`];
        const next = { ...user(id, `${turn}.${step}`), email };
        const isFree = (holderOf(email)?.id ?? id) === id;
        // A read in flight beside each write must not put back what the write replaced.
        const beside = random.chance(0.5) && repository.findById(id);
        if (random.chance(0.1)) expect(await repository.delete(id)).toBe(model.delete(id));
        else if (random.chance(0.3) && isFree) {
          const joins = repository === users && seed < 4 && random.chance(0.5);
          if (joins) await store.transaction((tx) => tx.repository(User).replace(next));
          else await repository.upsert(next);
          model.set(id, next);
        }
        await beside;
        expect(await repository.findById(id)).toEqual(model.get(id) ?? null);
        expect(await repository.findOne({ where: { email } })).toEqual(holderOf(email));
      }
      await staleWindow();
    }
  });

  test("tenants share no entry, and a purge empties its tenant's", async () => {
    @Entity('order', { cache: { max: 10 } })
    class Order {
      @PartitionKey({ type: String }) tenant: string;
      @PrimaryKey({ type: Number }) id: number;
      @Index({ unique: true }) @Field({ type: String }) number: string;
      @Index({ unique: true, global: true }) @Field({ type: String }) code: string;
    }
    const store = await (await sandbox(topology)).open([Order]);
    const [a, b] = ['a:1', 'b'].map((tenant) => store.scope(tenant).repository(Order));
    await a.insert({ id: 1, number: 'n', code: 'A' });
    await b.insert({ id: 1, number: 'n', code: 'B' });
    for (const where of [{ id: 1 }, { number: 'n' }]) {
      for (const orders of [a, b]) await untilCached(() => orders.findOne({ where }));
      expect((await a.findOne({ where })).code).toBe('A');
      expect((await b.findOne({ where })).code).toBe('B');
    }
    await untilCached(() => a.findOne({ where: { code: 'A' } }));
    expect(await b.findOne({ where: { code: 'A' } })).toBeNull();
    const across = store.acrossScopes().repository(Order);
    expect((await across.findOne({ where: { code: 'B' } })).tenant).toBe('b');
    await store.scope('a:1').purge();
    expect(await a.findById(1)).toBeNull();
    expect((await b.findById(1)).code).toBe('B');
  });
});

test('each caller gets its own instance, with what it selected', async () => {
  const { users, User } = await setUp();
  const byEmail = { where: { email: '2@x' }, select: ['name'] } as const;
  expect(await users.findById(1, { select: ['name'] })).toEqual({ id: 1, name: 'old' });
  expect(await users.findOne(byEmail)).toEqual({ id: 2, name: 'old' });
  await untilCached(() => users.findOne(byEmail));
  expect(await users.findOne(byEmail)).toEqual({ id: 2, name: 'old' });
  const first = await users.findById(1);
  expect(first).toBeInstanceOf(User);
  first.name = 'changed';
  first.tags.push('b');
  expect(await users.findByIds([1, 9, 2])).toEqual([user(1), null, user(2)]);
});

test('the rest of a filter applies to a cached record', async () => {
  const { users } = await setUp();
  await untilCached(() => users.findById(1));
  expect(await users.findOne({ where: { email: '1@x', name: 'other' } })).toBeNull();
  expect(await users.findOne({ where: { id: 1, name: 'other' } })).toBeNull();
  expect(await users.findOne({ where: { id: 1 }, offset: 1 })).toBeNull();
});

test('max bounds the records, and their unique values go with them', async () => {
  const { users } = await setUp('standalone', {}, 2);
  for (const id of [1, 2, 3])
    await untilCached(() => users.findOne({ where: { email: `${id}@x` } }));
  const { entries } = (users as any).session.runtime.cache;
  expect([entries.byId.size, entries.byKey.size, entries.byValue.size]).toEqual([2, 2, 2]);
  expect(await isHit(() => users.findOne({ where: { email: '1@x' } }))).toBe(false);
  const ids = Array.from({ length: 2500 }, (_, id) => id);
  expect((await users.findByIds(ids)).flatMap((one, at) => (one ? at : []))).toEqual([1, 2, 3]);
});

test('includes are cached, fresh reaches them, and a cascade is seen at once', async () => {
  const User = defineUser();
  @Entity('post', { cache: { max: 10 } })
  class Post {
    @PrimaryKey({ type: Number }) id: number;
    @Index() @Field({ type: Number }) userId: number;
    @ManyToOne(() => User, { by: 'userId', onDelete: 'cascade' }) author?: unknown;
  }
  const store = await (await sandbox()).open([User, Post]);
  const [users, posts] = [store.repository(User), store.repository(Post) as any];
  await users.insert(user(1));
  await posts.insert({ id: 1, userId: 1 });
  const include = ['author'];
  await untilCached(() => posts.findById(1, { include }));
  const get = jest.spyOn((users as any).session.runtime.cache, 'get');
  expect((await posts.findById(1, { include, fresh: true })).author).toEqual(user(1));
  expect((await posts.find({ include, fresh: true }))[0].author).toEqual(user(1));
  expect(get).not.toHaveBeenCalled();
  await users.delete(1);
  expect(await posts.findById(1)).toBeNull();
});

test('fresh goes to Redis', async () => {
  const { users } = await setUp();
  await untilCached(() => users.findById(1));
  expect(await isHit(() => users.findById(1, { fresh: true }))).toBe(false);
  expect(await isHit(() => users.findByIds([1], { fresh: true }))).toBe(false);
  expect(await isHit(() => users.findOne({ where: { email: '1@x' }, fresh: true }))).toBe(false);
  await expect(users.findById(1, { fresh: 1 } as never)).rejects.toThrow(ValidationError);
});

test('a write by hand is seen, even if it leaves the stamp alone', async () => {
  const { users, client } = await setUp();
  await untilCached(() => users.findById(1));
  await client.hset(users.keyOf(1), 'name', 'raw');
  await staleWindow();
  await untilCached(() => users.findById(1));
  expect((await users.findById(1)).name).toBe('raw');
});

test('an update of a cached record is one request', async () => {
  const { users, requests } = await proxied();
  await users.update(1, { email: 'warm@x' });
  await untilCached(() => users.findById(1));
  requests.length = 0;
  expect((await users.update(1, (one) => void (one.name += '!'))).name).toBe('old!');
  expect(requests.filter((request) => !/ping/i.test(request))).toHaveLength(1);
});

test('a migration that moves and rewrites the records is followed', async () => {
  const { users, other, open } = await setUp();
  await untilCached(() => users.findById(1));
  await untilCached(() => other.findById(1));
  const Next = defineUser({ schemaVersion: 1 });
  const migrator = await open([Next], { migrating: true });
  const up = (record) => ({ ...record, name: 'converted' });
  await migrator.migrate({ transforms: [{ entity: Next, version: 1, up }] });
  expect((await users.findById(1)).name).toBe('converted');

  const Moved = defineUser({ schemaVersion: 1, partitions: 3, storage: 'protobuf' });
  const mover = await open([Moved], { migrating: true });
  await mover.migrate();
  await expect(other.findById(1)).rejects.toThrow(SchemaError);
  const moved = mover.repository(Moved);
  await untilCached(() => moved.findById(1));
  await (await open([Moved])).repository(Moved).update(1, { name: 'later' });
  await staleWindow();
  await untilCached(() => moved.findById(1));
  expect((await moved.findById(1)).name).toBe('later');
});

test('the option is not stored, and without it nothing is tracked', async () => {
  const box = await sandbox();
  const schema = () => box.client.get(`${box.prefix}:{user}:meta:schema`);
  const plain = await box.open([defineUser({}, null)]);
  const before = await schema();
  await box.open([defineUser()]);
  expect(before).toContain('email');
  expect(await schema()).toBe(before);
  expect((plain as any).sessions.caches.tracker.subscriptions.size).toBe(0);
});

test.each([true, {}, { max: 0 }, { max: 1.5 }, { max: 1, ttl: 1 }])(
  'cache: %j is refused',
  async (cache) => {
    const opening = (await sandbox()).open([defineUser({}, cache as never)]);
    await expect(opening).rejects.toThrow(/option cache .* must be \{ max \}/);
  },
);

test('an idle store sends nothing, and keeps its records', async () => {
  const { users, requests } = await proxied();
  await untilCached(() => users.findById(1));
  await sleep(700);
  requests.length = 0;
  await sleep(300);
  expect(requests).toEqual([]);
  await users.findById(2);
  await sleep(20);
  const { entries } = (users as any).session.runtime.cache;
  expect(entries.get('1').lease.ended).toBe(false);
});
