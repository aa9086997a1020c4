/** A group of two entities before it has a partition key, and after. */
import { Index, ManyToOne, PartitionKey, PrimaryKey, Version } from 'keywright';
import { define } from '../../schema/define';
import { TENANTS } from '../../tenants/shop';

const text = (tag, optional = false) => ({ type: String, tag, optional });

/** `key` and `orderKey` name the partition keys. `order` adds or replaces fields of the order. */
export function sales({
  key,
  orderKey = key,
  onDelete = 'cascade',
  order = {},
  ...more
}: any = {}) {
  const optionsOf = (name, key) => ({
    name,
    group: 'sales',
    ...(key && { partitions: 4 }),
    ...more,
  });
  const keysOf = (key) => ({
    tenantId: key === 'tenantId' ? PartitionKey({ type: String, tag: 2 }) : text(2, true),
    region: key === 'region' ? PartitionKey({ type: String, tag: 3 }) : text(3, true),
  });
  const Customer = define(
    {
      id: PrimaryKey({ type: String, tag: 1 }),
      ...keysOf(key),
      email: [text(4, true), Index({ unique: true, global: !!key })],
    },
    optionsOf('customer', key),
  );
  const fields = {
    id: PrimaryKey({ type: 'int', tag: 1 }),
    ...keysOf(orderKey),
    number: [text(4, true), Index({ unique: true })],
    customerId: text(5, true),
    version: Version({ tag: 6 }),
    customer: ManyToOne(() => Customer, { by: 'customerId', onDelete }),
    ...order,
  };
  const Order = define(
    Object.fromEntries(Object.entries(fields).filter(([, field]) => field)),
    optionsOf('order', orderKey),
  );
  return { Customer, Order, entities: [Customer, Order] };
}

export async function openSales(box, options = {}, migrating = true) {
  const { Customer, Order, entities } = sales(options);
  const store = await box.open(entities, { migrating });
  const within = (scope) => ({
    customers: scope.repository(Customer),
    orders: scope.repository(Order),
  });
  return {
    store,
    ...within(store),
    all: within(store.acrossScopes()),
    of: (tenant) => within(store.scope(tenant)),
  };
}

/** One customer in each of the awkward tenants, and `count` orders among them. */
export async function fill({ customers, orders }, count = 26) {
  await customers.insertMany(
    TENANTS.map((tenantId, at) => ({ id: `c:${at}`, tenantId, email: `${at}@example.com` })),
  );
  await orders.insertMany(
    Array.from({ length: count }, (_, id) => {
      const at = id % TENANTS.length;
      return { id, tenantId: TENANTS[at], number: `n${id}`, customerId: `c:${at}` };
    }),
  );
}

export const statuses = ({ steps }) => [...new Set(steps.map(({ status }) => status))];

export async function leftovers(box) {
  return (await box.keys()).filter((key) => /meta:next:(?!meta:epoch)/.test(key));
}
