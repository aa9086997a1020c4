import { Store } from 'keywright';
import { afterTest } from '../support/store';
import { POLICY } from './bank';
import {
  Customer,
  OPENING_STOCK,
  Order,
  PRODUCTS,
  Stock,
  TENANTS,
  Tally,
  entities,
  orderNumber,
} from './market';
import { reported, startWriters } from './writers';

const reportedIn = (scope, writer, kind) =>
  reported(writer, kind).filter(({ owner }) => owner === scope.key);

function expectDistinct(records, field) {
  expect(new Set(records.map((record) => record[field])).size).toBe(records.length);
}

/** A tenant's records of one entity, which must all have been written through its scope. */
async function ownRecords(scope, entity) {
  const records = await scope.repository(entity).find();
  const isForeign = ({ tenantId, owner }) => tenantId !== scope.key || owner !== scope.key;
  expect(records.filter(isForeign)).toEqual([]);
  return records;
}

/** The stock is what the orders leave, and every acknowledged order is stored as it was reported. */
async function verifyOrders(scope, { all, alive }) {
  const [orders, stock] = [await ownRecords(scope, Order), await ownRecords(scope, Stock)];
  expect(stock).toHaveLength(PRODUCTS);
  for (const { id, left, orders: count } of stock) {
    const taken = orders.filter(({ product }) => product === id);
    expect(left).toBe(taken.reduce((rest, { quantity }) => rest - quantity, OPENING_STOCK));
    const numbers = Array.from({ length: count }, (_, position) => orderNumber(id, position));
    expect(taken.map(({ number }) => number).sort()).toEqual(numbers.sort());
  }
  const stored = new Map(orders.map((order) => [order.id, order]));
  for (const writer of all) {
    const told = reportedIn(scope, writer, 'order');
    expect(told.map(({ id }) => stored.get(id))).toMatchObject(told);
    if (!alive.has(writer)) continue;
    expect(orders.filter(({ id }) => id.startsWith(`${writer.name}.`))).toHaveLength(told.length);
  }
  return orders.length;
}

/** Each increment applied once and gave its true result. A killed writer's last may be untold. */
async function verifyTallies(scope, { all, alive }) {
  for (const writer of all) {
    const counts = reportedIn(scope, writer, 'tally').map(({ count }) => count);
    expect(counts).toEqual(counts.map((_, i) => i + 1));
    const { count } = await scope.repository(Tally).findById(writer.name);
    expect(alive.has(writer) ? count : Math.min(count, counts.length)).toBe(counts.length);
  }
}

/** Each unique value has one owner, and leads to it. */
async function verifyCustomers(scope) {
  const customers = await ownRecords(scope, Customer);
  expectDistinct(customers, 'handle');
  const repository = scope.repository(Customer);
  for (const customer of customers) {
    for (const where of [{ handle: customer.handle }, { email: customer.email }]) {
      const found = await repository.findOne({ where });
      // The customer may have expired since it was listed.
      if (found || (await repository.exists(customer.id))) expect(found).toEqual(customer);
    }
  }
  return customers;
}

/** Stocks every tenant through `direct`, and starts writers that connect with `options`. */
export async function startMarket(direct, options: object) {
  // This store stays open, so it verifies with what it knew of the servers before the faults.
  const store = await Store.open({ redis: direct, prefix: 'market', entities, policy: POLICY });
  afterTest(() => store.close());
  const scopes = TENANTS.map((tenant) => store.scope(tenant));
  const opening = (owner) =>
    Array.from({ length: PRODUCTS }, (_, id) => ({ id, owner, left: OPENING_STOCK, orders: 0 }));
  await Promise.all(scopes.map((scope) => scope.repository(Stock).insertMany(opening(scope.key))));
  const writers = await startWriters('market-writer.ts', options);

  return {
    /** Resolves once every writer has finished a few more calls of each kind. */
    progress: () => writers.progress({ order: 3, fight: 1, tally: 1, read: 1 }),

    replaceWriter: writers.replace,

    /** Stops the writers and checks every promise. */
    async verify() {
      await writers.stop();
      expect(writers.all.flatMap((writer) => reported(writer, 'unknown'))).toEqual([]);
      const orderCounts = await Promise.all(scopes.map((scope) => verifyOrders(scope, writers)));
      await Promise.all(scopes.map((scope) => verifyTallies(scope, writers)));
      expectDistinct((await Promise.all(scopes.map(verifyCustomers))).flat(), 'email');
      expect(await store.acrossScopes().repository(Order).count()).toBe(
        orderCounts.reduce((sum, count) => sum + count),
      );
      expect((await store.check()).problems).toEqual([]);
    },
  };
}
