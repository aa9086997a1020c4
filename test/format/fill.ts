/** Writes the data of a fixture, under the prefix `shop`. */
import type { Redis } from 'ioredis';
import { Entity, Field, importRecords, PrimaryKey, Store } from 'keywright';
import { nextToken, TOKEN_LENGTH } from '../../src/engine/keys/token';
import { DeadlineIndex } from '../../src/indexes/kinds/deadline';
import { Claim, reservedText } from '../../src/records/claims/claim';
import type { Layout } from '../../src/records/layout';
import {
  Customer,
  entities,
  expiring,
  Order,
  Reading,
  samples,
  structuresOf,
  Tag,
  User,
} from './1/classes';
import { PREFIX } from './commands';

async function fillSamples(store: Store) {
  const rows = [
    {
      id: 'eu:west 7',
      login: 'Li*Si',
      text: 'a\0b 😀',
      ratio: 21.5,
      count: 4097,
      flag: true,
      big: 9007199254740995n,
      at: new Date('2024-05-01T12:00:00.001Z'),
      bytes: Buffer.from('c328fe', 'hex'),
      extra: { list: [1, null, 'x'] },
      grade: 'low',
      tags: ['a|b', 'c,d'],
      place: { city: '北京', floor: 0 },
      visits: [{ city: 'Oslo' }, { city: 'Lima', floor: -2 }],
      grid: [[1, -2], []],
      codes: [Buffer.from([0]), Buffer.from([255])],
    },
    {
      id: '\0',
      login: '',
      text: null,
      ratio: -Infinity,
      count: -65,
      flag: false,
      big: -(2n ** 63n),
      at: new Date('1969-07-20T20:17:40Z'),
      bytes: Buffer.alloc(0),
      extra: null,
      grade: 3,
      tags: [],
      visits: [],
      codes: [],
    },
    {
      id: '50%',
      login: 'Zoe\u0308',
      text: '\\N',
      ratio: -0,
      count: 0,
      flag: false,
      big: 0n,
      at: new Date(0),
      bytes: Buffer.from([1]),
      grade: '10',
      tags: [''],
      codes: [],
    },
  ];
  for (const target of samples) await store.repository(target).insertMany(rows);
}

/** Leaves what two writers would, one killed after it wrote its record and one before. */
async function fillPartitions(store: Store, redis: Redis) {
  const ids = [1, 2, 3, 4, 5];
  await store.repository(User).insertMany(ids.map((id) => ({ id, email: `u${id}@example.com` })));
  await store
    .repository(Tag)
    .insertMany([...ids, 10, 12, 18].map((id) => ({ id: BigInt(id), label: `t${id}` })));
  const { layout } = store.sessions.of(User).table;
  for (const id of ['1', '6']) {
    const { location } = new Claim(layout, layout.indexes[0], `u${id}@example.com`);
    await redis.set(location.key, reservedText(id, nextToken()));
  }
  await redis.set(layout.partitions.of('1').keys.fence, nextToken());
  await redis.hset('old:user:9', { email: 'lisi@163.com' });
  await importRecords(store, User, { layout: 'hash', pattern: 'old:user:{id}' });
}

async function fillSales(store: Store) {
  const orders = store.repository(Order);
  const mail = await orders.consume({ group: 'mail' });
  await store.repository(Customer).insert({ id: 1 });
  await orders.insert({ customerId: 1 });
  await orders.insert({ customerId: 1 });
  await orders.update(1, { status: 'paid' });
  await orders.delete(2);
  // The group has handled the first event, and was given the second.
  for await (const event of mail) {
    if (event.kind === 'insert' && event.id === 1) await event.ack();
    else break;
  }
}

async function fillStructures(store: Store) {
  const all = structuresOf(store);
  await all.settings.set('site', { theme: 'dark' });
  await all.places.set(1, { city: 'Oslo', floor: 3 });
  await all.reads.increment('a:b', 41);
  await all.numbers.next();
  await all.locks.acquire(7);
  await all.carts.set(9, 'green tea', 3);
  await all.feeds.pushMany(9, [new Date(0), new Date(1000)]);
  await all.jobs.pushMany('mail', [{ to: 'ann' }, { to: 'bo' }, { to: 'cy' }]);
  await all.jobs.take('mail');
  await all.follows.addMany('A', ['b', 'c']);
  await all.news.at(new Date('2026-03-09T10:00Z')).set('world', 'comet', 5.5);
  await all.news.at(new Date('2026-03-09T10:00Z')).set('world', 'election', 3);
  await all.visitors.addMany('monday', ['ann', 'bo', 'cy']);
}

/** Has the record `gone` expire unswept in 2020, which is past by the clock of any reader. */
async function backdate({ partitions }: Layout, redis: Redis) {
  const { keys } = partitions.of('gone');
  const member = (stamp) => new DeadlineIndex().members({ stamp, row: [] }, 'gone')[0];
  const past = Date.UTC(2020, 0);
  const [stamp, ...entries] = JSON.parse((await redis.get(keys.note('gone')))!);
  const [listed] = await redis.zrange(keys.index('_ttl'), '0', '0');
  const page = `${keys.index('_ttl')}:${listed.slice(1)}`;
  await redis.del(keys.record('gone'));
  const backdated = stamp.slice(0, TOKEN_LENGTH) + past.toString(36);
  await redis.zrem(page, member(stamp));
  await redis.zadd(page, 0, member(backdated));
  await redis.set(keys.note('gone'), JSON.stringify([backdated, ...entries]));
}

class PostFields {
  @PrimaryKey({ type: 'int' }) id!: number;
  @Field({ type: String }) title!: string;
  @Field({ type: Boolean, optional: true }) draft?: boolean;
}

@Entity('post')
class FirstPost extends PostFields {}

@Entity('post', { schemaVersion: 1 })
class SecondPost extends PostFields {}

export async function fill(redis: Redis): Promise<void> {
  const connection = { redis, prefix: PREFIX };
  const first = await Store.open({ ...connection, entities: [FirstPost] });
  await first.repository(FirstPost).insert({ id: 1, title: 'Keys', draft: true });
  const up = (post) => ({ ...post, title: `${post.title}!` });
  await first.close();
  const second = await Store.open({ ...connection, entities: [SecondPost], migrating: true });
  await second.migrate({ transforms: [{ entity: 'post', version: 1, up }] });
  await second.close();

  // Small pages give an index several levels with few records.
  const paged = await Store.open({ ...connection, entities: [Reading], policy: { pageSize: 4 } });
  for (let id = 1; id <= 30; id++) await paged.repository(Reading).insert({ id });
  await paged.close();

  const store = await Store.open({ ...connection, entities });
  await fillSamples(store);
  await fillPartitions(store, redis);
  await fillSales(store);
  await fillStructures(store);
  for (const target of expiring) {
    await store.repository(target).insert({ id: 'live', token: 'a' });
    await store.repository(target).insert({ id: 'gone', token: 'b' });
  }
  await store.close();
  for (const target of expiring) await backdate(store.sessions.of(target).table.layout, redis);
}
