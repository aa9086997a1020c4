import { instanceToInstance, instanceToPlain, plainToInstance, Transform } from 'class-transformer';
import { Field, Index, ManyToOne, PrimaryKey } from 'keywright';
import { importRecords } from '../../../src/import-records';
import { expectClean, ids } from '../../support/shop';
import { sandbox } from '../../support/store';
import { dump, restored } from '../../tools/dump/text';
import { define, nested, schemaOf } from '../define';

class Mail {
  constructor(public address: string) {
    if (!address.includes('@')) throw new RangeError(`${address} is no address`);
  }
}

class Money {
  constructor(readonly amount: string) {}
}

const asMail = { to: (mail) => mail.address.toLowerCase(), from: (text) => new Mail(text) };
const asMoney = { to: (money) => money.amount, from: (text) => new Money(text) };
const [mail, money] = [(name) => new Mail(`${name}@x`), (amount) => new Money(amount)];
const mails = (tag, type: any = String) => ({ type, transformer: asMail, tag, optional: true });
const money2 = { type: 'decimal', scale: 2, transformer: asMoney };

const Line = nested({ price: { ...money2, tag: 1 } });
const thing = (options = {}) =>
  define(
    {
      mail: [Index({ unique: true }), { ...mails(2), nullable: true }],
      others: [Index(), mails(3, [String])],
      total: [Index(), { ...money2, min: 0, tag: 4 }],
      line: { type: () => Line, tag: 5, optional: true },
      lines: { type: [() => Line], tag: 6, optional: true },
    },
    { defaults: { total: money('0') }, ...options },
  );

async function setUp(Thing) {
  const box = await sandbox();
  const store: any = await box.open([Thing]);
  return { ...box, store, things: store.repository(Thing) };
}

describe.each(['hash', 'protobuf'])('in %s storage', (storage) => {
  const line = { price: money('1.50') };
  const whole = {
    id: 1,
    mail: mail('a'),
    others: [mail('b')],
    total: money('2.00'),
    line,
    lines: [line],
  };

  test('value objects load as their class at every depth, also after a dump', async () => {
    const [{ things, store }, copy] = [
      await setUp(thing({ storage })),
      await setUp(thing({ storage })),
    ];
    await things.insertMany([whole, { id: 2, mail: null }]);
    await restored(copy.store, await dump(store));
    const [first, second] = await copy.things.findByIds([1, 2]);
    expect([first, second]).toEqual([whole, { id: 2, mail: null, total: money('0.00') }]);
    const classes = [first.mail, first.others[0], first.line.price, first.lines[0].price];
    expect(classes.map((one) => one.constructor)).toEqual([Mail, Mail, Money, Money]);
  });

  test('filters, steps and aggregates take and give the object', async () => {
    const { things, store } = await setUp(thing({ storage }));
    await things.insertMany([whole, { id: 2, mail: mail('c'), total: money('10') }]);
    const found = async (where) => ids(await things.find({ where, scan: true }));
    expect(await found({ mail: mail('A') })).toEqual([1]);
    expect(await found({ mail: { not: mail('a') } })).toEqual([2]);
    expect(await found({ mail: { in: [mail('c'), null], startsWith: 'c@' } })).toEqual([2]);
    expect(await found({ total: { gt: money('9') } })).toEqual([2]);
    expect(await found({ others: { has: mail('b') }, 'line.price': line.price })).toEqual([1]);
    expect(await found({ 'lines.price': { hasEvery: [line.price] } })).toEqual([1]);
    await expect(found({ mail: 'a@x' })).rejects.toThrow(/thing.mail has a value that/);
    await expect(found({ mail: { equals: mail('a') } })).rejects.toThrow(/write \{ eq/);

    expect(await things.increment(1, 'total', money('0.25'))).toStrictEqual(money('2.25'));
    await expect(things.increment(1, 'total', money('-3'))).rejects.toThrow(/at least 0.00/);
    const [row] = await things.aggregate({ sum: ['total'], min: ['mail'] });
    expect([row.sum.total, row.min.mail]).toStrictEqual([money('12.25'), mail('a')]);
    const { entity } = await things.findOrInsert({ where: { mail: mail('d') } }, { id: 3 });
    expect(entity.mail).toStrictEqual(mail('d'));
    await expectClean(store, 3);
  });

  test('save sees a change inside an object, and a cache shares none', async () => {
    const { things, store } = await setUp(thing({ storage, cache: { max: 9 } }));
    await things.insert(whole);
    const loaded = await things.findById(1);
    loaded.mail.address = 'new@x';
    loaded.lines[0].price.amount = '7';
    expect(await things.findById(1)).toEqual(whole);
    await things.save(loaded);
    await store.transaction(() => things.update(1, (one) => void (one.others[0].address = 'z@x')));
    await things.update(1, { 'line.price': money('8') });
    expect(await things.findOne({ where: { mail: mail('new') } })).toMatchObject({
      others: [mail('z')],
      line: { price: money('8.00') },
      lines: [{ price: money('7.00') }],
    });
  });
});

test('an error names the field and not the value, and nothing unloadable is stored', async () => {
  const { things, client } = await setUp(thing());
  const error = await things.insert({ id: 1, others: [{ address: 'secret' }] }).catch((one) => one);
  expect(error).toMatchObject({
    name: 'ValidationError',
    field: 'others',
    cause: { name: 'RangeError' },
  });
  expect(error.message).not.toMatch('secret');
  await expect(things.insert({ id: 1, line: { price: '1' } })).rejects.toThrow(
    /line.price got nothing/,
  );
  await things.insert({ id: 1 });
  await client.hset(things.keyOf(1), 'mail', 'broken');
  await expect(things.findById(1)).rejects.toThrow(/thing.mail .* `from` refuses/);
});

test('a stored value that `to` would spell otherwise is no edit', async () => {
  let nonce = 0;
  const sealed = { to: (text) => `${nonce++}:${text}`, from: (text) => text.split(':')[1] };
  const Thing = define({
    mail: mails(2),
    pin: { type: String, transformer: sealed },
    n: { type: Number },
  });
  const { things, client } = await setUp(Thing);
  await things.insert({ id: 1, pin: '1234', n: 0 });
  await client.hset(things.keyOf(1), 'mail', 'A@X');
  const loaded = await things.findById(1);
  await things.update(1, { mail: mail('b'), pin: '9' });
  await things.save(Object.assign(loaded, { n: 1 }));
  expect(await things.findById(1)).toEqual({ id: 1, mail: mail('b'), pin: '9', n: 1 });
});

test('a plain object is a value unless it names an operator', async () => {
  const transformer = {
    to: ({ x, y }) => `${x} ${y}`,
    from: (text) => ({ x: text[0], y: text[2] }),
  };
  const { things } = await setUp(define({ cell: [Index(), { type: String, transformer }] }));
  const cell = { x: 'a', y: '1' };
  await things.insert({ id: 1, cell });
  expect(await things.find({ where: { cell } })).toEqual([{ id: 1, cell }]);
  expect(await things.count({ where: { cell: { gt: cell } } })).toBe(0);
});

test('imports and transforms deal in stored values', async () => {
  const Thing = thing();
  const { things, store, client, prefix, open } = await setUp(Thing);
  await client.hset(`${prefix}:old:1`, {
    mail: 'a@x',
    others: '["b@x"]',
    lines: '[{"price":1.5}]',
  });
  await client.hset(`${prefix}:old:2`, { mail: 'broken' });
  const report = await importRecords(store, Thing, {
    layout: 'hash',
    pattern: `${prefix}:old:{id}`,
  });
  expect(report.rejections).toMatchObject([
    { id: '2', reason: expect.stringMatching('thing.mail') },
  ]);
  const imported = { mail: mail('a'), others: [mail('b')], lines: [{ price: money('1.50') }] };
  expect(await things.find()).toMatchObject([imported]);

  const Next = thing({ schemaVersion: 1, storage: 'protobuf' });
  const next = await open([Next], { migrating: true });
  const up = (record) => ({ ...record, mail: `new${record.mail}` });
  await next.migrate({ transforms: [{ entity: Next, version: 1, up }] });
  expect(await next.repository(Next).find()).toMatchObject([{ ...imported, mail: mail('newa') }]);
});

test('class-transformer uses the stored form, unless the property has a @Transform', () => {
  const reversed = { to: (text) => `!${text}`, from: (text) => text.slice(1) };
  const Thing = define({
    mail: mails(2),
    others: mails(3, [String]),
    own: [Transform(() => 'mine'), mails(4)],
    pin: { type: String, transformer: reversed },
  });
  const plain = { mail: 'a@x', others: ['b@x'], own: 'mine', pin: '12' };
  const entity: any = plainToInstance(Thing, plain);
  for (const one of [entity, instanceToInstance(entity), plainToInstance(Thing, { ...entity })]) {
    expect({ ...one }).toStrictEqual({ ...plain, mail: mail('a'), others: [mail('b')] });
  }
  expect(instanceToPlain(entity)).toEqual(plain);
  expect(plainToInstance(Thing, { mail: 'broken' })).toEqual({ mail: 'broken' });
});

test.each([
  [{ a: { transformer: asMail } }, /set `type`/],
  [{ a: { type: () => Line, transformer: asMail } }, /set `type` to the scalar/],
  [{ a: { type: String, transformer: { to: String } } }, /functions to and from/],
  [{ id: [PrimaryKey(), Field({ type: String, transformer: asMail })] }, /remove its transformer/],
  [{ a: mails(2), b: ManyToOne(() => Line, { by: 'a' }) }, /goes by a, which has a transformer/],
])('a transformer that cannot work is refused: %#', (fields, message) => {
  expect(() => schemaOf(fields)).toThrow(message);
});
