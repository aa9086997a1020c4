import { Entity, Field, PartitionKey, PrimaryKey } from 'keywright';
import { sandbox } from '../support/store';
import { defineShop, TENANTS } from './shop';
import { take } from './take';

test("a tenant's feed and group follow it through changes of partitions", async () => {
  const box = await sandbox();
  const open = async (partitions) => {
    const { Order, entities } = defineShop({ partitions, events: { values: true } });
    const store = await box.open(entities, { migrating: true });
    await store.migrate();
    return { store, Order, orders: (tenant): any => store.scope(tenant).repository(Order) };
  };
  const positions = new Map();
  let shop;
  for (const [id, partitions] of [2, 3, 5].entries()) {
    await shop?.store.close();
    shop = await open(partitions);
    for (const tenant of TENANTS) {
      if (id === 0) {
        positions.set(tenant, (await shop.orders(tenant).events()).position);
        await shop.orders(tenant).consume({ group: 'g' });
      }
      await shop.orders(tenant).insert({ id });
    }
  }
  const groups = await shop.store.acrossScopes().repository(shop.Order).consumerGroups();
  expect(groups.map(({ unacknowledged }) => unacknowledged)).toEqual(TENANTS.map(() => 3));
  expect((await shop.store.scope('1').purge()).events).toBe(3);
  for (const scope of TENANTS.filter((tenant) => tenant !== '1')) {
    const orders = shop.orders(scope);
    const expected = [0, 1, 2].map((id) => ({ kind: 'insert', scope, id, entity: { id } }));
    expect(await take(await orders.events({ from: positions.get(scope) }), 3)).toMatchObject(
      expected,
    );
    expect(await take(await orders.consume({ group: 'g' }), 3)).toMatchObject(expected);
  }
  const left = await shop.store.acrossScopes().repository(shop.Order).consumerGroups();
  expect(left.map(({ unacknowledged }) => unacknowledged)).toEqual(TENANTS.slice(1).map(() => 0));
});

test.each([1, 4])(
  'events from before the partition key reach no scope (%i partitions)',
  async (partitions) => {
    @Entity('note', { partitions, events: { values: true } })
    class Shared {
      @Field() team: string;
      @PrimaryKey id: string;
    }
    @Entity('note', { partitions: 4, events: { values: true } })
    class Note {
      @PartitionKey team: string;
      @PrimaryKey id: string;
    }
    const box = await sandbox();
    const old = await box.open([Shared]);
    const ids = ['a:1', 'a:2', 'a:3', 'a:4', 'a:5', 'a:6'];
    await old.repository(Shared).insertMany(ids.map((id) => ({ id, team: 'b' })));
    await old.repository(Shared).insert({ id: 'b:1', team: 'a' });
    await old.close();
    const store = await box.open([Note], { migrating: true });
    await store.migrate();
    const notes = store.scope('a').repository(Note);
    await notes.insert({ id: 'new' } as Note);
    for (const reader of [
      notes.events({ from: 'start' }),
      notes.consume({ group: 'g', from: 'start' }),
    ]) {
      expect(await take(await reader, 1)).toMatchObject([{ id: 'new', scope: 'a' }]);
    }
    expect((await store.scope('b').purge()).events).toBe(6);
    const events = await take(
      await store.acrossScopes().repository(Note).events({ from: 'start' }),
      14,
    );
    expect(
      events
        .filter(({ entity }) => entity)
        .map(({ id }) => id)
        .sort(),
    ).toEqual(['b:1', 'new']);
    expect(
      events
        .filter(({ scope }) => !scope)
        .map(({ id }) => id)
        .sort(),
    ).toEqual([...ids, 'b:1']);
  },
);

test('a purge finds the events from before a transform changed the key', async () => {
  @Entity('note', { events: { values: true } })
  class Shared {
    @Field() team: string;
    @PrimaryKey id: string;
  }
  @Entity('note', { schemaVersion: 1, events: { values: true } })
  class Note {
    @PartitionKey team: string;
    @PrimaryKey id: string;
  }
  const box = await sandbox();
  const old = await box.open([Shared]);
  await old.repository(Shared).insert({ id: 'old', team: 'ACME' });
  await old.close();
  const store = await box.open([Note], { migrating: true });
  const up = (note) => ({ ...note, team: note.team.toLowerCase() });
  await store.migrate({ transforms: [{ entity: Note, version: 1, up }] });
  await store.scope('b').repository(Note).insert({ id: 'new', team: 'b' });
  expect(await store.scope('acme').purge()).toMatchObject({ records: { note: 1 }, events: 1 });
  const events = await take(
    await store.acrossScopes().repository(Note).events({ from: 'start' }),
    3,
  );
  expect(events.filter(({ entity }) => entity).map(({ id }) => id)).toEqual(['new']);
});
