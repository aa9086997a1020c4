import { instanceToPlain, plainToInstance } from 'class-transformer';
import { Index, mapOf, oneOf, recordOf, setOf } from 'keywright';
import { define, nested } from '../../schema/define';
import { sandbox } from '../../support/store';

const transformer = { to: ({ cents }) => cents, from: (cents) => ({ cents }) };
const Card = nested({
  number: { type: String },
  fee: { type: 'int', transformer, optional: true },
});
const Cash = nested({ change: { type: 'int', optional: true } });
const payment = { type: oneOf({ card: Card, cash: Cash }), optional: true };

async function repositoryOf(fields, on = []) {
  const Thing = define(fields, { on });
  return (await (await sandbox()).open([Thing])).repository<any>(Thing) as any;
}

test.each([
  [{ type: setOf(Date) }, [new Date(1), new Date(2), new Date(1)], [new Date(1), new Date(2)]],
  [{ type: setOf('decimal'), scale: 1 }, ['1', '1.0', '-0', '0'], ['1.0', '0.0']],
  [{ type: setOf('int'), transformer }, [{ cents: 1 }, { cents: 1 }], [{ cents: 1 }]],
  [
    { type: setOf(Buffer) },
    [Buffer.of(1), Buffer.of(2), Buffer.of(1)],
    [Buffer.of(1), Buffer.of(2)],
  ],
])('a set holds values that are stored alike once: %#', async (values, given, expected) => {
  const things = await repositoryOf({ values });
  const saved = await things.insert({ id: 1, values: new Set<unknown>(given) });
  expect([...saved.values]).toEqual(expected);
  await things.update(1, { values: [...given, ...given] });
  expect([...(await things.findById(1)).values]).toEqual(expected);
});

test('save merges removals from a set whose transformer adds a nonce', async () => {
  let nonce = 0;
  const sealed = { to: (text) => `${++nonce}:${text}`, from: (text) => text.split(':')[1] };
  const things = await repositoryOf({ values: { type: setOf(String), transformer: sealed } });
  await things.insert({ id: 1, values: ['a', 'b', 'c'] });
  const [first, second] = [await things.findById(1), await things.findById(1)];
  first.values.delete('c');
  second.values.delete('a');
  await things.save(first);
  await things.save(second);
  expect([...(await things.findById(1)).values]).toEqual(['b']);
});

test('a set refuses value objects whose transformer adds a nonce', async () => {
  let nonce = 0;
  const sealed = {
    to: ({ text }) => `${++nonce}:${text}`,
    from: (text) => ({ text: text.at(-1) }),
  };
  const things = await repositoryOf({ values: { type: setOf(String), transformer: sealed } });
  await expect(things.insert({ id: 1, values: [{ text: 'a' }] })).rejects.toThrow('use an array');
  expect(await things.count()).toBe(0);
});

test("a partial index takes a value object in a map's entry and in a union", async () => {
  const where = { 'prices.eur': { gt: { cents: 5 } }, 'payment.fee': { cents: 1 } };
  const things = await repositoryOf(
    { name: { type: String }, prices: { type: mapOf('int'), transformer }, payment },
    [Index('name', { where })],
  );
  const rest = { name: 'a', payment: { number: '1', fee: { cents: 1 } } };
  await things.insertMany([5, 6].map((id) => ({ id, prices: { eur: { cents: id } }, ...rest })));
  expect(await things.find({ where: { name: 'a', ...where } })).toMatchObject([{ id: 6 }]);
});

test('findOrInsert fills an entry, a member and a nested field from its where', async () => {
  const Contact = nested({ mail: { type: String }, note: { type: String, optional: true } });
  const things = await repositoryOf(
    {
      slugs: { type: recordOf(String), optional: true },
      contact: { type: Contact, optional: true },
      payment,
    },
    ['slugs.de', 'contact.mail', 'payment.card.number'].map((one) =>
      Index([one], { unique: true }),
    ),
  );
  let id = 0;
  const made = async (where, data = {}) =>
    (await things.findOrInsert({ where }, { id: ++id, ...data })).entity;

  expect((await made({ 'slugs.de': 'a' })).slugs).toEqual({ de: 'a' });
  expect((await made({ 'slugs.de': 'a' })).id).toBe(1);
  for (const [de, slugs] of Object.entries({ b: { en: 'x' }, c: new Map([['en', 'x']]) })) {
    const before = structuredClone(slugs instanceof Map ? [...slugs] : slugs);
    expect((await made({ 'slugs.de': de }, { slugs })).slugs).toEqual({ en: 'x', de });
    expect(slugs instanceof Map ? [...slugs] : slugs).toEqual(before);
  }
  const { contact } = await made({ 'contact.mail': 'a' }, { contact: { note: 'x' } });
  expect(contact).toEqual({ mail: 'a', note: 'x' });
  expect((await made({ 'payment.number': '1' })).payment).toBeInstanceOf(Card);
  const unnamed = await made({ 'payment.number': '2' }, { payment: { number: '2' } });
  expect(unnamed.payment).toEqual({ number: '2' });

  await expect(made({ 'slugs.de': 'd' }, { slugs: { de: 'e' } })).rejects.toThrow('not match');
  await expect(made({ 'payment.number': '3' }, { payment: new Cash() })).rejects.toThrow(
    'not match',
  );
});

test('plainToInstance tells members apart by required fields and enums, as a write does', () => {
  const at = { type: Date };
  const Sent = nested({ at });
  const Signed = nested({ at, by: { type: String } });
  const Lost = nested({ at, kind: { type: { lost: 'lost' } } });
  const Found = nested({ at, kind: { type: { found: 'found' } } });
  const type = [oneOf({ sent: Sent, signed: Signed, lost: Lost, found: Found, cash: Cash })];
  const Thing = define({ steps: { type } });
  const step = (target, more = {}) => Object.assign(new target(), { at: new Date(1) }, more);
  const steps = [
    step(Sent),
    step(Signed, { by: 'a' }),
    step(Lost, { kind: 'lost' }),
    step(Found, { kind: 'found' }),
    new Cash(),
  ];
  const body = JSON.stringify(instanceToPlain(Object.assign(new Thing(), { steps })));
  const thing: any = plainToInstance(Thing, JSON.parse(body));
  expect(thing.steps).toEqual(steps);
  steps.forEach((one, index) => expect(thing.steps[index]).toBeInstanceOf(one.constructor));
});
