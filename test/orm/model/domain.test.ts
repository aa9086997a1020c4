/** Random calls on an entity that has every kind of field at once, beside a plain model. */
import { DeletedAt, Entity, Field, Index, PartitionKey, PrimaryKey, UNSET } from 'keywright';
import { mapOf, oneOf, recordOf, setOf } from 'keywright';
import { seeded } from '../../support/random';
import { expectClean, range } from '../../support/shop';
import { sandbox } from '../../support/store';

const SEED = Number(process.env.KEYWRIGHT_SEED ?? 1);
const SHOPS = ['a', 'a,b', '%2C'];
const KEYS = ['de', 'de.ch', '李'];
const TAGS = ['x', 'y', 'x y'];

class Mail {
  constructor(readonly address: string) {}
}
class Card {
  @Field({ tag: 1 }) last4: string;
}
class Wallet {
  @Field({ tag: 1 }) account: string;
}
const transformer = { to: ({ address }) => address, from: (text) => new Mail(text) };

function defineOrder({ tenants, ...options }: any) {
  @Index(['payment.card.last4'])
  class Order {
    @PrimaryKey({ tag: 1 }) shop: string;
    @PrimaryKey({ tag: 2, type: 'int' }) number: number;
    @Index() @Field({ tag: 3, type: 'decimal', scale: 2, min: '-5' }) total: string;
    @Index({ unique: true, where: { open: true } })
    @Field({ tag: 4, type: String, transformer })
    mail: any;
    @Field({ tag: 5 }) open: boolean;
    @Field({ tag: 6, type: mapOf('decimal'), scale: 2 }) prices: any;
    @Field({ tag: 7, type: recordOf(String) }) notes: any;
    @Index() @Field({ tag: 8, type: setOf(String) }) tags: any;
    @Field({ tag: 9, type: oneOf({ card: () => Card, wallet: () => Wallet }) }) payment: any;
    @Field({ tag: 10, hidden: true }) secret: string;
    @DeletedAt({ tag: 11 }) deletedAt: Date;
  }
  if (tenants) PartitionKey({ type: String, tag: 12 })(Order.prototype, 'tenant');
  Entity('order', options)(Order);
  return Order;
}

const money = (cents) => (cents / 100).toFixed(2);
const plus = (text, cents) => money(Math.round(text * 100) + cents);
const fail = (name) => {
  throw Object.assign(new Error(), { name });
};

function randomFields(random) {
  return {
    total: money(random.int(1000) - 500),
    mail: new Mail(`u${random.int(6)}`),
    open: random.chance(0.6),
    prices: new Map(random.list(2, () => [random.pick(KEYS), money(random.int(99))])),
    notes: Object.fromEntries(random.list(2, () => [random.pick(KEYS), `n${random.int(9)}`])),
    tags: new Set(random.list(3, () => random.pick(TAGS))),
    payment: random.chance(0.5)
      ? Object.assign(new Card(), { last4: `424${random.int(2)}` })
      : Object.assign(new Wallet(), { account: 'w' }),
    secret: `s${random.int(9)}`,
  };
}

/** A call on a repository, and what it makes of a record: another, `null`, or an error. */
function randomStep(random, id) {
  const fields = randomFields(random);
  const some = Object.fromEntries(Object.entries(fields).filter(() => random.chance(0.3)));
  const [key, tag, cents] = [random.pick(KEYS), random.pick(TAGS), random.int(600) - 400];
  const change = (patch) => (old) =>
    old && !old.deleted ? { ...old, ...patch(old) } : fail('NotFoundError');
  const insert = [
    (orders) => orders.insert({ ...id, ...fields }),
    (old) => (old ? fail('DuplicateKeyError') : { ...id, ...fields }),
  ];
  return random.pick([
    insert,
    insert,
    [(orders) => orders.update(id, some), change(() => some)],
    [
      (orders) => orders.update(id, some, { if: { open: true } }),
      change(({ open }) => (open ? some : fail('ConflictError'))),
    ],
    [
      (orders) => orders.increment(id, 'total', money(cents)),
      change(({ total }) =>
        plus(total, cents) < -5 ? fail('ValidationError') : { total: plus(total, cents) },
      ),
    ],
    [
      (orders) => orders.update(id, { [`prices.${key}`]: money(cents) }),
      change(({ prices }) => ({ prices: new Map(prices).set(key, money(cents)) })),
    ],
    [
      (orders) => orders.update(id, { [`notes.${key}`]: UNSET }),
      change(({ notes }) => ({
        notes: Object.fromEntries(Object.entries(notes).filter(([one]) => one !== key)),
      })),
    ],
    [
      async (orders) => {
        const order = await orders.findByIdOrFail(id);
        order.tags.add(tag);
        await orders.save(Object.assign(order, { payment: fields.payment }));
      },
      change(({ tags }) => ({ tags: new Set(tags).add(tag), payment: fields.payment })),
    ],
    [(orders) => orders.softDelete(id), (old) => old && { ...old, deleted: true }],
    [(orders) => orders.restore(id), (old) => old && { ...old, deleted: false }],
    [(orders) => orders.delete(id), () => null],
  ]);
}

const nameOf = ({ shop, number }) => `${shop} ${number}`;
const isClaiming = (record) => record?.open && !record.deleted;

function applyTo(model, id, next) {
  const record = next(model.get(nameOf(id)));
  const clashes = (other) =>
    nameOf(other) !== nameOf(id) && isClaiming(other) && other.mail.address === record.mail.address;
  if (isClaiming(record) && [...model.values()].some(clashes)) fail('UniqueViolationError');
  if (record) model.set(nameOf(id), record);
  else model.delete(nameOf(id));
}

async function expectAgreement(orders, model, tenant) {
  const all = [...model.values()];
  const live = all.filter(({ deleted }) => !deleted);
  const names = (records) => records.map(nameOf).sort();
  for (const { secret, deleted, ...record } of all) {
    const id = { shop: record.shop, number: record.number };
    const order = await orders.findById(id, { withDeleted: true });
    const deletedAt = deleted ? expect.any(Date) : undefined;
    expect(order).toEqual({ ...record, tenant, deletedAt });
    expect([order.mail, order.payment]).toStrictEqual([record.mail, record.payment]);
    const selected = await orders.findById(id, { select: ['secret'], withDeleted: true });
    expect(selected.secret).toBe(secret);
  }
  for (const [where, matches] of [
    [{ shop: 'a' }, ({ shop }) => shop === 'a'],
    [{ total: { lt: '-0.5' } }, ({ total }) => total < -0.5],
    [{ tags: { has: 'x' } }, ({ tags }) => tags.has('x')],
    [{ 'payment.card.last4': '4240' }, ({ payment }) => payment.last4 === '4240'],
    [{ open: true, mail: new Mail('u1') }, ({ open, mail }) => open && mail.address === 'u1'],
  ] as any) {
    const found = names(await orders.find({ where }));
    expect({ where, found }).toEqual({ where, found: names(live.filter(matches)) });
  }
  const totals = (records) => records.map(({ total }) => total);
  expect(totals(await orders.find({ orderBy: { total: 'asc' } }))).toEqual(
    totals(live).sort((a, b) => a - b),
  );
  expect(await orders.count({ withDeleted: true })).toBe(all.length);
}

test.each([
  ['standalone', {}],
  ['standalone', { storage: 'protobuf', buckets: 2 }],
  ['standalone', { cache: { max: 5 } }],
  ['cluster', { storage: 'protobuf', partitions: 3 }],
  ['cluster', { tenants: true }],
])('%s %j agrees with a model', async (topology, options: any) => {
  const Order = defineOrder(options);
  const store = await (await sandbox(topology)).open([Order], { policy: { pageSize: 4 } });
  const tenant = options.tenants && 'north';
  const orders = (tenant ? store.scope(tenant) : store).repository(Order);
  const random = seeded(SEED * 100 + JSON.stringify(options).length);
  const model = new Map();
  const outcome = (call) =>
    Promise.resolve()
      .then(call)
      .then(
        () => 'done',
        ({ name }) => name,
      );
  for (const step of range(300)) {
    const id = { shop: random.pick(SHOPS), number: random.int(4) - 1 };
    const [call, next] = randomStep(random, id);
    const place = { step, id, call: String(call) };
    const expected = await outcome(() => applyTo(model, id, next));
    expect([place, await outcome(() => call(orders))]).toEqual([place, expected]);
    if (step % 30 === 29) await expectAgreement(orders, model, tenant);
  }
  await expectClean(store, model.size);
});
