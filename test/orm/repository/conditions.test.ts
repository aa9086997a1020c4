import {
  BeforeUpdate,
  ConflictError,
  Entity,
  Field,
  ManyToOne,
  PartitionKey,
  PrimaryKey,
  Version,
} from 'keywright';
import { range } from '../../support/shop';
import { sandbox } from '../../support/store';

function define(options) {
  @Entity('order', options)
  class Order {
    @PrimaryKey({ tag: 1 }) id: number;
    @Field({ tag: 2 }) status: string = 'new';
    @Field({ type: 'int', tag: 3 }) stock = 0;
    @Field({ type: [String], tag: 4 }) tags = ['a'];
    @Field({ optional: true, tag: 5 }) note?: string;
  }
  return Order;
}

const isNew = { if: { status: 'new' } };
const winners = async (calls) => {
  const outcomes: any[] = await Promise.allSettled(calls);
  for (const { reason } of outcomes) if (reason) expect(reason).toBeInstanceOf(ConflictError);
  return outcomes.filter(({ status }) => status === 'fulfilled').length;
};

describe.each([{}, { storage: 'protobuf' }, { cache: { max: 10 } }])('%j', (options) => {
  let Order, store, other, orders, others;
  beforeEach(async () => {
    Order = define(options);
    const { open } = await sandbox();
    [store, other] = [await open([Order]), await open([Order])];
    [orders, others] = [store.repository(Order), other.repository(Order)];
    await orders.insert({ id: 1, stock: 10 });
  });

  test('a record that does not match is a conflict, and stays as it is', async () => {
    const isPaid = { if: { stock: 10, status: 'paid' } };
    const change = jest.fn();
    const loaded = await orders.findById(1);
    for (const write of [
      () => orders.update(1, { note: 'x' }, isPaid),
      () => orders.update(1, {}, isPaid),
      () => orders.update(1, change, isPaid),
      () => orders.increment(1, 'stock', 1, isPaid),
      () => orders.delete(1, isPaid),
      () => orders.delete(loaded, isPaid),
    ]) {
      await expect(write()).rejects.toMatchObject({
        name: 'ConflictError',
        entity: 'order',
        id: 1,
        field: 'status',
      });
    }
    expect(change).not.toHaveBeenCalled();
    expect(await others.findById(1)).toEqual(loaded);
  });

  test('takes any filter, with no index', async () => {
    const filter = { note: null, tags: { has: 'a' }, NOT: { stock: 3 }, status: { endsWith: 'w' } };
    expect(await orders.increment(1, 'stock', 1, { if: filter, ttl: 60 })).toBe(11);
    expect(await orders.ttl(1)).toBe(60);
    await expect(orders.delete(1, { if: { OR: [] } })).rejects.toThrow(ConflictError);
    expect(await orders.delete(1, { if: { OR: [{ stock: 0 }, { stock: 11 }] } })).toBe(true);
    expect(await orders.delete(1, isNew)).toBe(false);
    await expect(orders.update(1, {}, isNew)).rejects.toMatchObject({ name: 'NotFoundError' });
  });

  test('goes by the stored record, not by a loaded or cached copy', async () => {
    const stale = await orders.findById(1);
    await others.update(1, { status: 'paid' });
    await expect(orders.delete(stale, isNew)).rejects.toThrow(ConflictError);
    await orders.findById(1);
    await others.update(1, { status: 'sent' });
    await orders.update(1, { note: 'x' }, { if: { status: 'sent' } });
    expect(await orders.delete(stale, { if: { note: 'x' } })).toBe(true);
  });

  test('of racing writers, only as many win as the condition allows', async () => {
    const either = (i) => (i % 2 ? orders : others);
    const take = (i) => either(i).increment(1, 'stock', -1, { if: { stock: { gt: 0 } } });
    expect(await winners(range(40).map(take))).toBe(10);
    const pay = (i) =>
      either(i).update(1, i % 3 ? { status: 'paid' } : (one) => (one.status = 'paid'), isNew);
    expect(await winners(range(12).map(pay))).toBe(1);
    expect(await orders.findById(1, { fresh: true })).toMatchObject({ stock: 0, status: 'paid' });
  });

  test('in a transaction it sees earlier writes, and must still hold at the commit', async () => {
    await store.transaction(async () => {
      await orders.update(1, { note: 'x' });
      await orders.increment(1, 'stock', 1, { if: { note: 'x' } });
    });
    const overtaken = store.transaction(async (tx) => {
      await tx.repository(Order).update(1, { status: 'paid' }, isNew);
      await others.update(1, { status: 'cancelled' });
    });
    await expect(overtaken).rejects.toMatchObject({ name: 'ConflictError', field: 'status' });
    expect(await others.findById(1)).toMatchObject({ status: 'cancelled', stock: 11 });
  });

  test('refuses a filter or an option that it cannot use', async () => {
    for (const [write, text] of [
      [() => orders.update(1, {}, { if: { status: undefined } }), 'is undefined'],
      [() => orders.update(1, {}, { if: null }), 'must be an object'],
      [() => orders.delete(1, { if: { state: 'new' } }), 'has no field'],
      [() => orders.delete(1, { where: { status: 'paid' } }), 'write { if: filter }'],
      [() => orders.delete(1, { ttl: 1 }), 'has no option ttl'],
      [() => orders.upsert({ id: 1 }, isNew), 'has no option if'],
    ] as const) {
      await expect(write()).rejects.toMatchObject({
        name: 'ValidationError',
        message: expect.stringContaining(text),
      });
    }
    expect(await orders.exists(1)).toBe(true);
  });
});

test('in a tenant, a failed condition runs no hook and no delete rule', async () => {
  const hook = jest.fn();
  @Entity('team', { group: 'club', partitions: 2 })
  class Team {
    @PartitionKey tenant: string;
    @PrimaryKey id: number;
    @Version version: number;
    @BeforeUpdate changing() {
      hook();
    }
  }
  @Entity('player', { group: 'club', partitions: 2 })
  class Player {
    @PartitionKey tenant: string;
    @PrimaryKey id: number;
    @Field teamId: number;
    @ManyToOne(() => Team, { by: 'teamId', onDelete: 'cascade' }) team?: any;
  }
  const scope = (await (await sandbox()).open([Team, Player])).scope('acme');
  const [teams, players] = [scope.repository(Team), scope.repository(Player)];
  await teams.insert({ id: 1 });
  await players.insert({ id: 2, teamId: 1 });
  await expect(teams.update(1, {}, { if: { version: 2 } })).rejects.toMatchObject({
    id: 1,
    field: 'version',
  });
  await expect(teams.delete(1, { if: { version: 2 } })).rejects.toThrow(ConflictError);
  expect([hook.mock.calls.length, await players.count()]).toEqual([0, 1]);
  await teams.delete(1, { if: { version: 1, tenant: 'acme' } });
  expect(await players.count()).toBe(0);
});
