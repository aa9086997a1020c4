import { setTimeout } from 'node:timers/promises';
import { define } from '../../schema/define';
import { startProxy } from '../../support/proxy';
import { standaloneUrl, topologies } from '../../support/servers';
import { afterTest, sandbox } from '../../support/store';
import { ack, brief, take } from './reading';

const thing = (options) =>
  define(
    { count: { type: 'int', name: 'n' }, note: { type: Buffer, optional: true } },
    { defaults: { count: 0 }, ...options },
  );

async function setUp(
  options: object = { events: true },
  topology = 'standalone',
  storeOptions = {},
) {
  const box = await sandbox(topology);
  const Thing = thing(options);
  const store = await box.open([Thing], storeOptions);
  const key = `${box.prefix}:{thing}:meta:events`;
  return { box, store, Thing, key, things: store.repository(Thing) as any };
}

const insertAll = async (things, ...ids) => {
  for (const id of ids) await things.insert({ id });
};

describe.each(topologies)('on %s', (topology) => {
  test('each call gives one event, in order, and a refused or empty one gives none', async () => {
    const { box, store, Thing, key, things } = await setUp({ events: { values: true } }, topology);
    const reading = take(await things.events(), 27);
    await things.insert({ id: 1, note: Buffer.from([0xc3, 0x28]) });
    await expect(things.insert({ id: 1 })).rejects.toThrow();
    await things.persist(1);
    await things.delete(5);
    await Promise.all(Array.from({ length: 20 }, () => things.increment(1, 'count')));
    await store.transaction(async (tx) => {
      await tx.repository(Thing).insert({ id: 2 });
      await tx.repository(Thing).delete(1);
      await tx.repository(Thing).update(2, { count: 1 } as any);
    });
    await things.deleteAll();
    await things.insert({ id: 3 }, { ttl: 0.01 });
    const events = await reading;
    const tail = ['insert 2', 'delete 1', 'update 2', 'delete 2', 'insert 3', 'expire 3'];
    expect(brief(events)).toEqual(['insert 1', ...Array(20).fill('update 1'), ...tail]);
    expect(events.slice(0, 21).map(({ entity }) => entity.count)).toEqual([...Array(21).keys()]);
    expect(events[1]).toMatchObject({
      changed: ['count'],
      entity: { note: Buffer.from([0xc3, 0x28]) },
    });
    expect(events[1].entity).toBeInstanceOf(Thing);
    expect(await box.client.xlen(key)).toBe(27);
  });

  test('a position resumes over partitions', async () => {
    const { things } = await setUp({ events: true, partitions: 3 }, topology);
    await insertAll(things, 1, 2, 3, 4, 5, 6);
    const first = await take(await things.events({ from: 'start' }), 3);
    const rest = take(await things.events({ from: first[2].position }), 4);
    await insertAll(things, 7);
    expect([...first, ...(await rest)].map(({ id }) => id).sort()).toEqual([1, 2, 3, 4, 5, 6, 7]);
    expect(first[0].entity).toBeUndefined();
    await expect(things.events({ from: '1-1' })).rejects.toThrow('the position of an event');
  });

  test('a group shares events, and takes over what a dead consumer left', async () => {
    const { things } = await setUp({ events: true }, topology);
    await insertAll(things, 1);
    const dead = await things.consume({ group: 'mail', consumer: 'a' });
    await insertAll(things, 2, 3);
    expect(brief(await take(dead, 1))).toEqual(['insert 2']);
    expect(brief(await take(await things.consume({ group: 'mail' }), 1, ack))).toEqual([
      'insert 3',
    ]);
    const heir = await things.consume({ group: 'mail', consumer: 'b', claimAfter: 0.05 });
    expect(brief(await take(heir, 1, ack))).toEqual(['insert 2']);
    const next = take(heir, 1, ack);
    await insertAll(things, 4);
    expect(brief(await next)).toEqual(['insert 4']);
    expect(brief(await take(await things.consume({ group: 'all', from: 'start' }), 1))).toEqual([
      'insert 1',
    ]);
  });

  test('waiting readers end at an abort and at close', async () => {
    const { store, things } = await setUp({ events: true }, topology);
    const controller = new AbortController();
    const aborted = take(await things.events({ signal: controller.signal }), 9);
    const others = [take(await things.events(), 9), take(await things.consume({ group: 'g' }), 9)];
    const late = await things.events();
    await things.count();
    controller.abort();
    expect(await aborted).toEqual([]);
    await store.close();
    expect(await Promise.all([...others, take(late, 9)])).toEqual([[], [], []]);
  });
});

test('readers are told how many events the cap dropped', async () => {
  const { box, key, things } = await setUp({ events: { max: 2, backlog: 0 } });
  const [feed, group] = [
    await things.events(),
    await things.consume({ group: 'g', claimAfter: 0.001 }),
  ];
  await insertAll(things, 1, 2);
  await take(group, 1);
  await setTimeout(5);
  await insertAll(things, 3, 4, 5);
  expect(await box.client.xlen(key)).toBe(2);
  expect(brief(await take(feed, 3))).toEqual(['gap 3', 'insert 4', 'insert 5']);
  expect(brief(await take(group, 4, ack))).toEqual(['gap 1', 'gap 2', 'insert 4', 'insert 5']);
  await insertAll(things, 6, 7);
  expect(brief(await take(feed, 1))).toEqual(['insert 6']);
  expect(brief(await take(await things.events({ from: 'start' }), 1))).toEqual(['insert 6']);
});

test('a write whose reply is lost gives one event, and a reader outlives the cut', async () => {
  const proxy = await startProxy(standaloneUrl());
  afterTest(() => proxy.stop());
  const { box, key, things } = await setUp({ events: true }, 'standalone', { redis: proxy.url });
  const cuts = [proxy.cut('before-reply', 'XADD'), proxy.cut('before-request', 'xread')];
  const reading = take(await things.events(), 2);
  await cuts[1];
  await insertAll(things, 1, 2);
  await cuts[0];
  expect([brief(await reading), await box.client.xlen(key)]).toEqual([['insert 1', 'insert 2'], 2]);
});

test('a stream key of another type refuses the write', async () => {
  const { box, key, things } = await setUp();
  await box.client.set(key, 'text');
  await expect(things.insert({ id: 1 })).rejects.toMatchObject({ name: 'CorruptRecordError', key });
  expect(await things.exists(1)).toBe(false);
});

test('events need an opt-in, within the cap of every key', async () => {
  const { box, things } = await setUp({});
  await expect(things.events()).rejects.toThrow('add events: true');
  await expect(box.open([thing({ events: { max: 5001 } })])).rejects.toThrow('from 1 to 5000');
});

test('a process whose class lacks the opt-in appends too, until a class turns it off', async () => {
  const { box, key, things } = await setUp({});
  await box.open([thing({ events: true })]);
  await insertAll(things, 1);
  expect(await box.client.xlen(key)).toBe(1);
  await box.open([thing({ events: false })]);
  await insertAll(things, 2);
  expect(await box.client.xlen(key)).toBe(1);
});
