import { inspect } from 'node:util';
import { instanceToPlain, plainToInstance } from 'class-transformer';
import fc from 'fast-check';
import {
  BeforeUpdate,
  importRecords,
  Index,
  mapOf,
  oneOf,
  recordOf,
  setOf,
  Transient,
  UnknownMember,
  UNSET,
} from 'keywright';
import { define, nested, schemaOf } from '../../schema/define';
import { sandbox } from '../../support/store';
import { dump, restored } from '../../tools/dump/text';

const named = (name, target) => Object.defineProperty(target, 'name', { value: name });
const optional = (type, tag, more = {}) => ({ type, tag, optional: true, ...more });
const Card = named('Card', nested({ last4: { type: String, tag: 1 }, fee: optional('int', 2) }));
const Wallet = named('Wallet', nested({ since: { type: Date, tag: 1 }, fee: optional('int', 2) }));
const Cash = named('Cash', nested({ change: optional('int', 1) }));
const Stock = nested({ count: { type: 'int', tag: 1, min: 0 }, note: optional(String, 2) });
const payment = oneOf({ card: () => Card, wallet: () => Wallet });
const card = (last4) => Object.assign(new Card(), { last4 });
const wallet = () => Object.assign(new Wallet(), { since: new Date(5) });

const FIELDS = {
  names: optional(recordOf(String), 2),
  counts: optional(mapOf('int'), 3, { min: 0 }),
  tags: optional(setOf(String), 4),
  stock: optional(mapOf(Stock), 5),
  payment: optional(payment, 6, { nullable: true }),
  history: optional([payment], 7),
  days: optional(recordOf(setOf(Date)), 8),
};
const INDEXES = [
  Index(['names.de'], { unique: true }),
  Index(['tags']),
  Index(['payment.card.last4']),
  Index(['stock.berlin.count']),
];

async function setUp(options, fields: any = FIELDS, on = INDEXES) {
  const box = await sandbox();
  const Thing = define(fields, { on, ...options });
  const store = await box.open([Thing]);
  const things = store.repository(Thing) as any;
  const ids = async (where, more = {}) =>
    (await things.find({ where, ...more })).map(({ id }) => id);
  return { ...box, store, Thing, things, ids };
}

describe.each([{}, { storage: 'protobuf' }, { buckets: 2 }])('stored as %j', (options) => {
  test('values load as they were saved, also from a dump', async () => {
    const { things, store, Thing, open } = await setUp(options);
    const data = {
      id: 1,
      names: JSON.parse('{"__proto__":"a","":"b","x.y":"c","constructor":"d"}'),
      counts: new Map(Object.entries({ b: 0 })).set('2', 2).set('1', 1),
      tags: new Set(['z', '']),
      stock: new Map(),
      payment: wallet(),
      history: [card('1'), wallet()],
      days: { a: new Set([new Date(1)]), b: new Set() },
    };
    await things.insert(data);
    const copy = await (await sandbox()).open([Thing]);
    await restored(copy, await dump(store));
    for (const from of [await open([Thing]), copy]) {
      const loaded: any = await from.repository(Thing).findById(1);
      expect(Object.entries(loaded.names)).toEqual(Object.entries(data.names));
      expect([...loaded.counts]).toEqual([...data.counts]);
      expect({ ...loaded, names: 0 }).toStrictEqual({ ...data, names: 0 });
    }
  });

  test('patches and increments of entries agree with a Map', async () => {
    const { things, store } = await setUp(options);
    const key = fc.constantFrom('', 'a', 'a.b', '.', '__proto__', '1', '0', '\\', '\\.');
    const step = fc.tuple(fc.constantFrom('set', 'unset', 'add', 'save'), key, fc.nat(9));
    const agrees = async (steps) => {
      const model = new Map();
      await things.replace({ id: 1, counts: {} });
      for (const [action, name, value] of steps) {
        const path = `counts.${name}`;
        if (action === 'unset') model.delete(name);
        else model.set(name, value + (action === 'add' ? (model.get(name) ?? 0) : 0));
        if (action === 'add') expect(await things.increment(1, path, value)).toBe(model.get(name));
        else if (action !== 'save') await things.update(1, { [path]: model.get(name) ?? UNSET });
        else {
          const loaded = await things.findById(1);
          loaded.counts.set(name, value);
          await store.transaction(() => things.save(loaded));
        }
        const where = { [path]: model.get(name) ?? null };
        expect(await things.count({ where, scan: true })).toBe(1);
      }
      expect([...(await things.findById(1)).counts]).toEqual([...model]);
    };
    await fc.assert(fc.asyncProperty(fc.array(step), agrees), { seed: 18, numRuns: 12 });
  });

  test('filters and indexes reach entries, elements and members', async () => {
    const { things, ids, store } = await setUp(options);
    await things.insertMany([
      { id: 1, names: { de: 'Tee' }, tags: ['a', 'a'], payment: { card: { last4: '42' } } },
      { id: 2, names: { en: 'Tee' }, stock: { berlin: { count: 3 } }, history: [card('7')] },
    ]);
    await things.update(1, { 'stock.berlin.count': 5, 'stock.a\\.b': { count: 1 } });
    expect([...(await things.findById(1)).stock.keys()]).toEqual(['berlin', 'a.b']);
    expect(await ids({ 'names.de': 'Tee' })).toEqual([1]);
    expect(await ids({ 'names.de': null })).toEqual([2]);
    expect(await ids({ tags: { has: 'a' } })).toEqual([1]);
    expect(await ids({ 'payment.card.last4': '42' })).toEqual([1]);
    expect(await ids({ 'payment.last4': '42' })).toEqual([1]);
    expect(await ids({}, { orderBy: { 'stock.berlin.count': 'asc' } })).toEqual([2, 1]);
    expect(await ids({ 'stock.a\\.b.count': 1 }, { scan: true })).toEqual([1]);
    expect(await ids({ 'payment.card': { not: null } }, { scan: true })).toEqual([1]);
    expect(await ids({ 'history.card.last4': { has: '7' } }, { scan: true })).toEqual([2]);
    await expect(ids({ 'payment.fee': 1 })).rejects.toThrow('use one of card, wallet');
    await expect(things.update(2, { 'names.de': 'Tee' })).rejects.toMatchObject({
      name: 'UniqueViolationError',
    });
    await things.update(1, { 'names.de': UNSET, payment: wallet() });
    expect(await ids({ OR: [{ 'names.de': 'Tee' }, { 'payment.last4': '42' }] })).toEqual([]);
    expect(JSON.stringify(await store.check())).toContain('"problems":[]');
  });

  test('save merges changes to different entries, and refuses those to one', async () => {
    const { things } = await setUp(options);
    const stock = { a: { count: 1 } };
    await things.insert({
      id: 1,
      names: { de: '1', fr: '1' },
      tags: ['x'],
      stock,
      payment: card('1'),
    });
    const [a, b, c, d] = await Promise.all([1, 1, 1, 1].map((id) => things.findById(id)));
    Object.assign(a, { names: { de: '2' }, counts: new Map([['a', 1]]), payment: wallet() });
    a.tags.delete('x');
    a.stock.get('a').count = 2;
    b.names.en = '3';
    b.counts = new Map([['b', 1]]);
    b.tags.add('y');
    b.stock.get('a').note = 'n';
    c.names.fr = '4';
    d.payment.fee = 1;
    await things.save(a);
    await things.save(b);
    await expect(things.save(c)).rejects.toMatchObject({ name: 'ConflictError', field: 'names' });
    await expect(things.save(d)).rejects.toMatchObject({ name: 'ConflictError', field: 'payment' });
    expect(await things.findById(1)).toEqual({
      id: 1,
      names: { de: '2', en: '3' },
      counts: new Map(Object.entries({ a: 1, b: 1 })),
      tags: new Set(['y']),
      stock: new Map([['a', { count: 2, note: 'n' }]]),
      payment: wallet(),
    });
  });

  test('a patch changes the member that is held, and only a whole one replaces it', async () => {
    const { things } = await setUp(options);
    await things.insert({ id: 1, payment: null });
    const patched = async (patch) => {
      await things.update(1, patch);
      return (await things.findById(1)).payment;
    };
    expect(await patched({ 'payment.card.last4': '1' })).toStrictEqual(card('1'));
    expect(await things.increment(1, 'payment.card.fee', 2)).toBe(2);
    await expect(patched({ 'payment.since': new Date(5) })).rejects.toThrow(
      'holds card, not wallet',
    );
    expect(await patched({ 'payment.wallet.fee': UNSET })).toEqual({ last4: '1', fee: 2 });
    expect(await patched({ 'payment.wallet': wallet() })).toStrictEqual(wallet());
    expect(await patched({ payment: { last4: '2' } })).toStrictEqual(card('2'));
  });

  test('an older class keeps the members and fields of a newer one', async () => {
    const newer = oneOf({ card: Card, wallet: Wallet, cash: Cash });
    const NewStock = nested({ count: { type: 'int', tag: 1 }, bin: optional(String, 3) });
    const fieldsOf = (union, Item) => ({
      note: optional(String, 2),
      payment: { type: union, tag: 3 },
      history: optional([union], 4),
      stock: optional(recordOf(Item), 5),
    });
    const { things: old, open } = await setUp(options, fieldsOf(payment, Stock), []);
    const New = define(fieldsOf(newer, NewStock), options);
    const things = (await open([New])).repository(New) as any;
    const cash = Object.assign(new Cash(), { change: 3 });
    const stock = { a: { count: 1, bin: 'A' }, b: { count: 1, bin: 'B' } };
    await things.insert({ id: 1, payment: cash, history: [cash, card('1')], stock });

    await old.update(1, { note: 'a', 'stock.a': { count: 2 } });
    await old.update(1, (one) => void one.history.reverse());
    const loaded = await old.findById(1);
    expect(loaded.payment).toBeInstanceOf(UnknownMember);
    expect(loaded.payment.member).toBe('cash');
    await expect(old.update(1, { history: [loaded.payment] })).rejects.toThrow('another field');
    loaded.history.unshift(loaded.history[1]);
    loaded.stock = { a: loaded.stock.a, c: loaded.stock.b };
    await old.save(loaded);
    expect(await things.findById(1)).toEqual({
      id: 1,
      note: 'a',
      payment: cash,
      history: [cash, card('1'), cash],
      stock: { a: { count: 2, bin: 'A' }, c: { count: 1, bin: 'B' } },
    });

    await things.insert({ id: 2, payment: { cash: { change: 9 } } });
    await old.save(Object.assign(await old.findById(2), { payment: loaded.payment }));
    expect((await things.findById(2)).payment).toStrictEqual(cash);

    const writes = [
      () => old.update(1, { payment: wallet() }),
      () => old.update(1, (one) => void (one.payment = wallet())),
      () => old.replace({ id: 1, payment: wallet() }),
      async () => old.save(Object.assign(await old.findById(1), { payment: wallet() })),
    ];
    for (const write of writes) {
      await things.update(1, { payment: cash });
      await write();
      expect((await things.findById(1)).payment).toStrictEqual(wallet());
    }
  });
});

test('refuses what it cannot keep', async () => {
  const { things } = await setUp({});
  await things.insert({ id: 1 });
  const cases = [
    [{ names: { a: null } }, 'has a null entry'],
    [{ 'names.a': 1 }, 'thing.names must be a string'],
    [{ 'names.\ud800': 'a' }, 'no lone surrogate'],
    [{ counts: new Map([[1, 1]]) }, 'keys that are strings'],
    [{ 'counts.a': -1 }, 'at least 0'],
    [{ names: ['a'] }, 'a Map or a plain object'],
    [{ names: {}, 'names.a': 'a' }, 'both whole and by a dotted key'],
    [{ 'tags.a': true }, 'is a set'],
    [{ payment: new Cash() }, 'exactly one of card, wallet'],
    [{ payment: { card: card('1'), wallet: wallet() } }, 'exactly one of card, wallet'],
    [{ payment: new (class Gold extends Card {})() }, 'exactly one of card, wallet'],
    [{ 'payment.card': card('1'), 'payment.wallet': wallet() }, 'two members'],
    [{ 'payment.card': UNSET }, 'cannot be UNSET'],
    [{ 'payment.fee': 1 }, 'one of card, wallet'],
  ] as const;
  for (const [patch, text] of cases) await expect(things.update(1, patch)).rejects.toThrow(text);
  expect(() => schemaOf({ a: { type: oneOf({}) } })).toThrow('no members');
  expect(() => schemaOf({ a: { type: oneOf({ a: Card, b: Card }) } })).toThrow('the class of a');
  expect(() => schemaOf({ a: { type: oneOf({ a: String }) } })).toThrow('is not a class');
  expect(() => schemaOf({ a: { type: Map } })).toThrow('mapOf(String)');
  expect(() => schemaOf({ a: [Index(), { type: mapOf(String) }] })).toThrow('not a scalar');
});

test('migrations convert them, and drop no member that a record holds', async () => {
  const { things, open } = await setUp({}, { ...FIELDS, tags: optional([String], 4) }, []);
  await things.insert({ id: 1, tags: ['a', 'a'], counts: { a: 1 }, payment: wallet() });
  await expect(open([define(FIELDS)])).rejects.toThrow('from string[] to setOf(string)');
  const Next = define(FIELDS, { storage: 'protobuf' });
  const next = await open([Next], { migrating: true });
  await next.migrate();
  const expected = { id: 1, tags: new Set(['a']), counts: new Map([['a', 1]]), payment: wallet() };
  expect(await next.repository(Next).findById(1)).toEqual(expected);

  const fields = { ...FIELDS, payment: { ...FIELDS.payment, type: oneOf({ card: Card }) } };
  const last = await open([define(fields, { storage: 'protobuf' })], { migrating: true });
  const outcome = await last.migrate({ drop: true }).then(JSON.stringify, (error) => error.message);
  expect(outcome).toContain('a member of a oneOf that would be dropped');
  expect(await next.repository(Next).findById(1)).toEqual(expected);
});

test('imports them from JSON and from dotted hash fields', async () => {
  const { things, client, prefix, store, Thing } = await setUp({});
  const fields = { 'names.a.b': 'x', counts: '{"a":"1"}', tags: '["a"]', payment: '{"last4":42}' };
  await client.hset(`${prefix}:old:1`, fields);
  await importRecords(store, Thing, { pattern: `${prefix}:old:{id}`, layout: 'hash' });
  expect(await things.findById(1)).toEqual({
    id: 1,
    names: { 'a.b': 'x' },
    counts: new Map([['a', 1]]),
    tags: new Set(['a']),
    payment: card('42'),
  });
});

test('transformers and decimals work in entries', async () => {
  const transformer = { to: ({ amount }) => amount, from: (amount) => ({ amount }) };
  const prices = { type: mapOf('decimal'), scale: 2, transformer };
  const { things, ids, Thing } = await setUp({}, { prices }, [Index(['prices.eur'])]);
  await things.insert(plainToInstance(Thing, { id: 1, prices: { eur: '0.10' } }));
  expect(await things.increment(1, 'prices.eur', { amount: '0.2' })).toEqual({ amount: '0.30' });
  expect(await ids({ 'prices.eur': { amount: '0.3' } })).toEqual([1]);
  expect(instanceToPlain(await things.findById(1))).toEqual({ id: 1, prices: { eur: '0.30' } });
});

test('hidden fields inside them stay out of results and events, and are kept', async () => {
  const Login = nested({ name: { type: String }, key: optional(String, 2, { hidden: true }) });
  const fields = {
    map: { type: mapOf(Login) },
    record: { type: recordOf([Login]) },
    set: { type: setOf(Login) },
    one: { type: oneOf({ login: Login, card: Card }) },
  };
  const { things, client, keys } = await setUp({ events: { values: true } }, fields, []);
  const login = { name: 'a', key: 'secret' };
  const data = { id: 1, map: { a: login }, record: { a: [login] }, set: [login], one: login };
  const inserted = await things.insert(data);
  const loaded = await things.findById(1);
  loaded.map.set('b', loaded.map.get('a'));
  loaded.one.name = 'b';
  await things.save(loaded);
  const copy = { name: 'a' };
  await things.update(1, { 'map.a': { name: 'c' }, record: { a: [copy] }, set: [copy], one: copy });

  const stream = (await keys()).find((key) => key.includes('events'));
  const shown = [inserted, loaded, await things.findById(1), await client.xrange(stream, '-', '+')];
  expect(inspect(shown, { depth: null })).not.toContain('secret');
  const select = ['map.*.key', 'record.*.key', 'set.key', 'one.key'];
  expect(await things.findById(1, { select })).toEqual({
    ...data,
    map: new Map(Object.entries({ a: { ...login, name: 'c' }, b: login })),
    set: new Set([login]),
  });
});

test('hooks see transient values inside them', async () => {
  const Login = nested({ hash: optional(String, 1), password: Transient });
  const Thing = define({ logins: { type: mapOf(oneOf({ login: Login, card: Card })) } });
  Thing.prototype.hash = function () {
    for (const one of this.logins.values()) if (one.password) one.hash = `#${one.password}`;
  };
  Object.defineProperty(Thing.prototype, 'hash', { enumerable: false });
  BeforeUpdate(Thing.prototype, 'hash', Object.getOwnPropertyDescriptor(Thing.prototype, 'hash'));
  const things = (await (await sandbox()).open([Thing])).repository(Thing) as any;
  const loaded = await things.insert({ id: 1, logins: { a: new Login(), b: new Login() } });
  loaded.logins.get('a').password = '1';
  await things.save(loaded);
  await things.update(1, { 'logins.b.login.password': '2' });
  const { logins } = await things.findById(1);
  expect([logins.get('a').hash, logins.get('b').hash]).toEqual(['#1', '#2']);
});

test('class-transformer makes them from plain data, and back', () => {
  const Thing = define(FIELDS);
  const since = '1970-01-01T00:00:00.005Z';
  const thing: any = plainToInstance(Thing, {
    names: { constructor: 'a' },
    stock: { a: { count: 1 } },
    days: { a: [since] },
    payment: { card: { last4: '1' } },
    history: [{ since }],
  });
  expect(Object.entries(thing.names)).toEqual([['constructor', 'a']]);
  expect(thing.stock.get('a')).toBeInstanceOf(Stock);
  expect(thing.days).toEqual({ a: new Set([new Date(5)]) });
  expect([thing.payment, ...thing.history]).toStrictEqual([card('1'), wallet()]);
  expect(instanceToPlain(thing)).toMatchObject({
    stock: { a: { count: 1 } },
    days: { a: [new Date(5)] },
    payment: { last4: '1' },
  });
});
