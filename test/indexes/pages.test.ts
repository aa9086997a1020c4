import { Entity, Field, Index, PrimaryKey } from 'keywright';
import { seeded } from '../support/random';
import { sandbox } from '../support/store';

function define(indexes) {
  @Entity('post', { indexes })
  class Post {
    @PrimaryKey id: number;
    @Index() kind: string = 'same';
    @Index() rank: number = 0;
    @Index() @Field({ type: [String] }) tags: string[] = [];
  }
  return Post;
}

const range = (count) => Array.from({ length: count }, (_, i) => i);

async function pagesOf(box) {
  const keys = (await box.keys()).filter((key) => key.includes(':idx:'));
  return Promise.all(
    keys.map(async (key) => ({
      key,
      size: await box.client.zcard(key),
      encoding: await box.client.object('ENCODING', key),
    })),
  );
}

describe.each(['fast', 'compact'])('%s pages', (indexes) => {
  const Post = define(indexes);

  test('stay small when four stores write rising and equal values', async () => {
    const box = await sandbox();
    const stores = await Promise.all(range(4).map(() => box.open([Post])));
    let next = 0;
    const write = async (store) => {
      while (next < 12_000) await store.repository(Post).insert({ id: next, rank: next++ });
    };
    await Promise.all(stores.flatMap((store) => range(32).map(() => write(store))));
    await Promise.all(stores.map((store) => store.close()));

    const pages = await pagesOf(box);
    expect(Math.max(...pages.map(({ size }) => size))).toBeLessThanOrEqual(
      indexes === 'fast' ? 3500 : 128,
    );
    if (indexes === 'compact')
      expect(pages.filter(({ encoding }) => encoding === 'skiplist')).toEqual([]);
    const store = await box.open([Post]);
    expect(await store.repository(Post).count({ where: { kind: 'same' } })).toBe(12_000);
    expect(await store.repository(Post).count({ where: { rank: { gt: 99, lt: 11_000 } } })).toBe(
      10_900,
    );
    expect(await store.check()).toMatchObject({ records: 12_000, problems: [] });
  });

  test('make room for writes that are larger than a page', async () => {
    const box = await sandbox();
    const store = await box.open([Post]);
    const tagged = (id) => ({ id, tags: range(4900).map((i) => `t${i}`) });
    await store.repository(Post).insertMany([tagged(1), tagged(2)]);
    await store.transaction((tx) => tx.repository(Post).insertMany([3, 4, 5, 6].map(tagged)));
    expect(Math.max(...(await pagesOf(box)).map(({ size }) => size))).toBeLessThanOrEqual(5000);
    expect(await store.repository(Post).count({ where: { tags: { has: 't77' } } })).toBe(6);
    expect((await store.check()).problems).toEqual([]);
  });

  test('grow several levels and go away again, under stores with stale directories', async () => {
    const random = seeded(7);
    const box = await sandbox();
    const stores = await Promise.all(
      range(3).map(() => box.open([Post], { policy: { pageSize: 4 } })),
    );
    const posts = () => random.pick(stores).repository(Post);
    const ranks = new Map();
    for (let round = 0; round < 30; round++) {
      const growing = round % 10 < 6;
      const ids = new Set(range(80).map(() => random.int(300)));
      await Promise.all(
        [...ids].map((id) => {
          if (!random.chance(growing ? 0.9 : 0.05)) return ranks.delete(id) && posts().delete(id);
          ranks.set(id, random.int(1000));
          return posts().upsert({ id, rank: ranks.get(id) });
        }),
      );
      const found = await posts().find({ orderBy: { rank: 'desc' } });
      expect(found.map(({ id, rank }) => [id, rank])).toEqual(
        [...ranks].sort((a, b) => b[1] - a[1] || b[0] - a[0]),
      );
      expect(await posts().count({ where: { rank: { lt: 500 } } })).toBe(
        [...ranks.values()].filter((rank) => rank < 500).length,
      );
    }
    expect((await box.keys()).some((key) => /:idx:rank:2/.test(key))).toBe(true);
    expect((await stores[0].check()).problems).toEqual([]);
    expect(await posts().deleteAll()).toBe(ranks.size);
    await Promise.all(stores.map((store) => store.close()));
    expect((await box.keys()).filter((key) => !key.includes(':meta:'))).toEqual([]);
  });
});
