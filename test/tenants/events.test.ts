import { Entity, Field, LimitError, PartitionKey, PrimaryKey, ScopeError } from 'keywright';
import { sandbox } from '../support/store';
import { defineShop, TENANTS } from './shop';
import { take } from './take';

const summary = ({ kind, scope, id }) => [kind, scope, id];

async function openShop(topology, options = {}) {
  const box = await sandbox(topology);
  const { Order, entities } = defineShop({ partitions: 1, events: { values: true }, ...options });
  const store = await box.open(entities);
  const orders = (tenant): any => store.scope(tenant).repository(Order);
  return { ...box, store, orders, all: store.acrossScopes().repository(Order) as any };
}

describe.each(['standalone', 'cluster'])('events of tenants on %s', (topology) => {
  test.each([1, 64])('each reader gets its own events, with %i partitions', async (partitions) => {
    const { orders, all } = await openShop(topology, { partitions });
    for (const tenant of TENANTS) await orders(tenant).insert({ id: 1, number: tenant });
    for (const tenant of TENANTS) await orders(tenant).delete(1);
    const from = { from: 'start', group: 'mail' };
    for (const tenant of TENANTS) {
      for (const reader of [
        orders(tenant).events({ from: 'start' }),
        orders(tenant).consume(from),
      ]) {
        const events = await take(await reader, 2);
        expect(events.map(summary)).toEqual([
          ['insert', tenant, 1],
          ['delete', tenant, 1],
        ]);
        expect(events[0].entity.number).toBe(tenant);
      }
    }
    for (const reader of [all.events({ from: 'start' }), all.consume(from)]) {
      const events = await take(await reader, TENANTS.length * 2);
      expect(events.map(({ scope }) => scope).sort()).toEqual([...TENANTS, ...TENANTS].sort());
    }
  });

  test('a position resumes only in its own scope', async () => {
    const { orders, all } = await openShop(topology);
    const [own, across] = [await orders('a').events(), await all.events()];
    await expect(orders('b').events({ from: own.position })).rejects.toThrow(ScopeError);
    await expect(all.events({ from: own.position })).rejects.toThrow(ScopeError);
    await expect(orders('a').events({ from: across.position })).rejects.toThrow(ScopeError);
    await orders('b').insert({ id: 1 });
    await orders('a').insert({ id: 2 });
    const resumed = await take(await orders('a').events({ from: own.position }), 1);
    expect(resumed.map(summary)).toEqual([['insert', 'a', 2]]);
  });

  test('a gap in a scope counts no events of other tenants', async () => {
    const { orders, all } = await openShop(topology, { events: { max: 2, backlog: 0 } });
    await orders('a').insert({ id: 1 });
    const readers = [await orders('a').events(), await orders('a').consume({ group: 'g' })];
    const across = await all.events();
    for (let id = 0; id < 9; id++) await orders('b').insert({ id });
    await orders('a').insert({ id: 2 });
    for (const reader of readers) {
      expect(await take(reader, 2)).toMatchObject([{ kind: 'gap', missed: 0 }, { id: 2 }]);
    }
    expect(await take(across, 1)).toMatchObject([{ kind: 'gap', missed: 8 }]);
  });

  test('groups of one name are apart in each scope', async () => {
    const { orders, all } = await openShop(topology);
    const [a, b] = [orders('a'), orders('b')];
    const [ofA, ofB] = [await a.consume({ group: 'g' }), await b.consume({ group: 'g' })];
    await all.consume({ group: 'g' });
    await all.consume({ group: 'only' });
    await b.insertMany(Array.from({ length: 600 }, (_, id) => ({ id })));
    await a.insertMany([{ id: 1 }, { id: 2 }]);
    expect((await take(ofA, 1)).map(summary)).toEqual([['insert', 'a', 1]]);
    expect(await a.consumerGroups()).toEqual([{ name: 'g', scope: 'a', unacknowledged: 1 }]);
    expect(await a.deleteConsumerGroup('only')).toBe(false);
    await expect(all.consume({ group: '@scope:b:g' })).rejects.toThrow('cannot start with');
    expect(await a.deleteConsumerGroup('g')).toBe(true);
    await expect(take(ofA, 1)).rejects.toThrow('The consumer group g of order was deleted');
    expect(await all.deleteConsumerGroup('only')).toBe(true);
    expect(await all.consumerGroups()).toEqual([
      { name: 'g', unacknowledged: 602 },
      { name: 'g', scope: 'b', unacknowledged: 600 },
    ]);
    expect(await all.deleteConsumerGroup('g')).toBe(true);
    expect(await take(ofB, 600)).toHaveLength(600);
    expect(await take(await a.consume({ group: 'g', from: 'start' }), 2)).toHaveLength(2);
  });

  test('an idle reader of 64 partitions reads few streams, and still wakes', async () => {
    const { orders, all, store } = await openShop(topology, { partitions: 64 });
    const readers = [await all.events(), await all.consume({ group: 'g' })];
    const taking = readers.map((reader) => take(reader, 1));
    await new Promise((resolve) => setTimeout(resolve, 300));
    const { connection } = (store as any).context;
    const scripts = jest.spyOn(connection, 'evaluate');
    const calls = jest.spyOn(connection, 'call');
    await new Promise((resolve) => setTimeout(resolve, 1200));
    expect(scripts.mock.calls.length).toBeLessThan(64);
    expect(calls.mock.calls.length).toBeLessThan(topology === 'cluster' ? 2 * 64 * 9 : 64);
    await orders('a').insert({ id: 1 });
    for (const events of await Promise.all(taking)) expect(events[0].scope).toBe('a');
  });
});

test('a partition takes a limited number of groups of tenants', async () => {
  const { orders, all } = await openShop('standalone');
  await orders('t0').consume({ group: 'g' });
  await Promise.all(Array.from({ length: 128 }, (_, i) => orders(`t${i}`).consume({ group: 'g' })));
  await expect(orders('late').consume({ group: 'g' })).rejects.toThrow(LimitError);
  await all.consume({ group: 'g' });
  await orders('t1').deleteConsumerGroup('g');
  await orders('late').consume({ group: 'g' });
  expect(await all.consumerGroups()).toHaveLength(129);
});

test('scope has the type of the partition key', async () => {
  @Entity('note', { events: true })
  class Note {
    @PartitionKey team: number;
    @PrimaryKey id: string;
    @Field() text: string = '';
  }
  const store = await (await sandbox()).open([Note]);
  const feed = await store.acrossScopes().repository(Note).events();
  await store
    .scope('42')
    .repository(Note)
    .insert({ id: '7:1' } as Note);
  expect((await take(feed, 1)).map(summary)).toEqual([['insert', 42, '7:1']]);
});
