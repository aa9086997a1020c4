import { Entity, Index, PrimaryKey, Store } from 'keywright';
import { startProxy } from '../support/proxy';
import { seeded } from '../support/random';
import { standaloneUrl } from '../support/servers';
import { afterTest, sandbox } from '../support/store';

@Entity('job')
class Job {
  @PrimaryKey id: number;
  @Index() rank: number = 0;
}

const range = (count) => Array.from({ length: count }, (_, i) => i);
const rows = (count) => range(count).map((id) => ({ id, rank: id }));

async function emptyLeaves(box) {
  const keys = (await box.keys()).filter((key) => key.includes(':idx:'));
  const members = await Promise.all(keys.map((key) => box.client.zrange(key, 0, 1)));
  return keys.filter((_, at) => members[at].length === 1 && members[at][0] === '');
}

async function openProxied({ prefix }, pageSize = 4) {
  const proxy = await startProxy(standaloneUrl());
  afterTest(() => proxy.stop());
  const store = await Store.open({
    redis: proxy.url,
    prefix,
    entities: [Job],
    policy: { pageSize },
  });
  afterTest(() => store.close());
  return { proxy, store, jobs: store.repository(Job) };
}

async function fill(box, count) {
  const store = await box.open([Job], { policy: { pageSize: 4 } });
  await store.repository(Job).insertMany(rows(count));
  await store.close();
}

test.each(range(4))('four stores that write and delete leave none (seed %i)', async (seed) => {
  const box = await sandbox();
  const random = seeded(seed);
  const opened = await Promise.all(range(4).map(() => openProxied(box, seed % 2 ? 4 : 8)));
  opened.forEach(({ proxy }, at) => proxy.delay(at));
  const live: number[] = [];
  let next = 0;
  const work = async ({ jobs }) => {
    while (next < 1500) {
      const ids = range(1 + random.int(20)).map(() => next++);
      await jobs.insertMany(ids.map((id) => ({ id, rank: random.int(50) })));
      live.push(...ids);
      const oldest = live.splice(0, Math.max(live.length - 60 * (seed % 3), 0));
      await Promise.all(oldest.map((id) => jobs.delete(id)));
    }
  };
  await Promise.all(range(16).map((worker) => work(opened[worker % 4])));
  await Promise.all(opened.map(({ store }) => store.close()));
  expect(await emptyLeaves(box)).toEqual([]);
  expect(await (await box.open([Job])).check()).toMatchObject({
    records: live.length,
    problems: [],
  });
});

test('a page goes although the reply to the write that emptied it was lost', async () => {
  const box = await sandbox();
  await fill(box, 1);
  const { proxy, store, jobs } = await openProxied(box);
  const cut = proxy.cut('before-reply', 'ZREM');
  await jobs.delete(0);
  await cut;
  await store.close();
  expect(await emptyLeaves(box)).toEqual([]);
});

describe('pages that a store emptied and never removed', () => {
  async function abandon() {
    const box = await sandbox();
    await fill(box, 100);
    const { proxy, store, jobs } = await openProxied(box);
    const removal = proxy.hold(
      'request',
      (request) => /UNLINK/.test(request) && /ZLEXCOUNT/.test(request),
    );
    await Promise.all(range(90).map((id) => jobs.delete(id)));
    await removal.held;
    store.context.connection.close();
    await store.close();
    expect((await emptyLeaves(box)).length).toBeGreaterThan(20);
    return box;
  }

  test.each(['find', 'count'])('go when a store that writes meets them in %s', async (method) => {
    const box = await abandon();
    const store = await box.open([Job]);
    const jobs = store.repository(Job);
    await jobs.insert({ id: 100, rank: 100 });
    await jobs[method]();
    await jobs[method]({ where: { rank: { lt: 1000 } } });
    await store.close();
    // The range of ranks starts inside its index's first leaf, so the read cannot tell that it is empty.
    expect(await emptyLeaves(box)).toEqual([expect.stringContaining(':idx:rank:')]);
    expect(await (await box.open([Job])).check()).toMatchObject({ records: 11, problems: [] });
  });

  test('are left alone by a store that only reads', async () => {
    const box = await abandon();
    const before = await box.keys();
    const store = await box.open([Job]);
    expect(await store.repository(Job).find()).toHaveLength(10);
    await store.close();
    expect(await box.keys()).toEqual(before);
  });
});
