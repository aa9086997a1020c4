import fc from 'fast-check';
import { Entity, Field, Index, PrimaryKey } from 'keywright';
import { ids } from '../support/shop';
import { define, nested, schemaOf } from '../schema/define';
import { sandbox } from '../support/store';

test('a compound case-insensitive index leaves a field with an index of its own exact', async () => {
  @Entity('member')
  @Index(['tenant', 'email'], { unique: true, caseInsensitive: ['tenant', 'email'] })
  class Member {
    @PrimaryKey id: number;
    @Index() tenant: string;
    @Field() email: string;
  }
  const members = (await (await sandbox()).open([Member])).repository(Member);
  await members.insertMany([
    { id: 1, tenant: 'acme', email: 'A@x' },
    { id: 2, tenant: 'ACME', email: 'b@x' },
  ]);
  expect(ids(await members.find({ where: { tenant: 'acme' } }))).toEqual([1]);
  expect(ids(await members.find({ where: { tenant: 'acme', email: 'a@X' } }))).toEqual([1]);
  expect(await members.count({ where: { tenant: 'ACME', email: 'a@x' } })).toBe(0);
});

const text = (tag) => ({ type: String, tag });
const FIELDS = { tenantId: text(2), email: text(3), tags: { type: [String], tag: 4 } };
const onBoth = (caseInsensitive) => [
  Index(['tenantId', 'email'], { unique: true, caseInsensitive }),
];

describe.each(['hash', 'protobuf'])('stored as %s', (storage) => {
  async function open(box, on, fields: object = FIELDS, options = {}) {
    const target = define(fields, { storage, on, defaults: fields === FIELDS ? { tags: [] } : {} });
    const store = await box.open([target], options);
    return { store, things: store.repository(target) };
  }
  const entryOf = async (box) =>
    JSON.parse(await box.client.get(`${box.prefix}:{thing}:meta:schema`));

  test('only the named fields ignore case', async () => {
    const box = await sandbox();
    const byTag = Index(['tenantId', 'tags'], { unique: true, caseInsensitive: ['tags'] });
    const { store, things } = await open(box, [...onBoth(['email']), byTag]);
    await things.insertMany([
      { id: 1, tenantId: 'acme', email: 'A@x', tags: ['Red'] },
      { id: 2, tenantId: 'ACME', email: 'a@x', tags: ['red'] },
    ]);
    for (const clash of [{ email: 'a@X' }, { email: 'b@x', tags: ['RED'] }]) {
      const inserting = things.insert({ id: 3, tenantId: 'acme', ...clash });
      await expect(inserting).rejects.toMatchObject({ name: 'UniqueViolationError', ownerId: 1 });
    }
    expect(ids(await things.find({ where: { tenantId: 'ACME', email: 'A@X' } }))).toEqual([2]);
    expect(ids(await things.find({ where: { tenantId: 'acme', tags: { has: 'RED' } } }))).toEqual([
      1,
    ]);
    expect(await things.deleteMany({ where: { tenantId: 'acme' } })).toBe(1);
    expect(ids(await things.find())).toEqual([2]);
    expect(await store.check()).toEqual({ records: 1, problems: [] });

    expect(await entryOf(box)).toMatchObject({ format: 2 });
    await (await open(box, [])).store.migrate({ drop: true });
    expect(await entryOf(box)).toMatchObject({ format: 2, schema: { indexes: [] } });
  });

  test('all the text fields are stored as true, which a class without the index keeps', async () => {
    const box = await sandbox();
    const { things } = await open(box, onBoth(['email', 'tenantId']));
    expect(await entryOf(box)).toMatchObject({
      format: 1,
      schema: { indexes: [{ caseInsensitive: true, state: 'ready' }] },
    });
    const other = (await open(box, [])).things;
    await other.insert({ id: 1, tenantId: 'ACME', email: 'A@x' });
    await expect(other.insert({ id: 2, tenantId: 'acme', email: 'a@x' })).rejects.toMatchObject({
      ownerId: 1,
    });
    expect(await other.count({ where: { tenantId: 'acme' } })).toBe(0);
    expect(await things.count({ where: { tenantId: 'acme' } })).toBe(1);
  });

  const named = async () =>
    (await open(await sandbox(), [], { name: [text(2), Index({ caseInsensitive: true })] })).things;

  test.each([
    ['ΚΩΣ', [0, 1, 2]],
    ['κωσ', [0, 1, 2]],
    ['κως', [0, 1, 2]],
    ['ΚΩΣΤ', [0]],
    ['İS', [4]],
    ['E\u0301', [5]],
    ['e', []],
  ])('startsWith %p', async (startsWith, found) => {
    const things = await named();
    const names = ['ΚΩΣΤΑΣ', 'ΚΩΣ', 'Κως Α', 'ΚΩΤ', 'İstanbul', 'émile'];
    await things.insertMany(names.map((name, id) => ({ id, name })));
    const where = { name: { startsWith } };
    expect(ids(await things.find({ where })).sort()).toEqual(found);
    expect(await things.count({ where: { name: { not: where.name } } })).toBe(6 - found.length);
  });

  test('every prefix of a text matches it, in any case', async () => {
    const things = await named();
    const characters = [..."ΣΣΣΑΩaBİÉ'. 😀한", 'e\u0301', 'Α\u0301', 'Σ\u0301', 'ΐ', 'ǰ'];
    const cases = fc.constantFrom(
      (one) => one,
      (one) => one.toLowerCase(),
      (one) => one.toUpperCase(),
      (one) => one.normalize('NFD'),
    );
    const texts = fc.array(fc.constantFrom(...characters), { minLength: 1, maxLength: 6 });
    await fc.assert(
      fc.asyncProperty(texts, cases, cases, async (parts, asStored, asAsked) => {
        await things.upsert({ id: 1, name: asStored(parts.join('')) });
        const counts = parts.map((_, at) => {
          const startsWith = asAsked(parts.slice(0, at + 1).join(''));
          return things.count({ where: { name: { startsWith } } });
        });
        expect(await Promise.all(counts)).toEqual(parts.map(() => 1));
      }),
      { seed: 7, numRuns: 400 },
    );
  });
});

test.each([
  [true, "caseInsensitive: ['email'], or write caseInsensitive: ['tenantId', 'email']"],
  [['tags'], 'tags in caseInsensitive, which is not a text field of the index; list some of'],
  [[], "a list of the index's fields"],
  ['email', "a list of the index's fields"],
])('caseInsensitive: %j is refused on two text fields', (option, message) => {
  expect(() => schemaOf(FIELDS, { on: onBoth(option) })).toThrow(message);
});

test('fields are named by property and stored by name, and an enum of numbers is no text', () => {
  const fields = {
    team: text(2),
    level: { type: { low: 1, high: 2 } },
    contact: { type: nested({ mail: { type: String, name: 'm' } }) },
  };
  const on = [
    Index(['team', 'contact.mail'], { caseInsensitive: ['contact.mail'] }),
    Index(['level', 'team'], { caseInsensitive: true }),
  ];
  const { indexes } = schemaOf(fields, { on });
  expect(Object.fromEntries(indexes.map((one) => [one.name, one.caseInsensitive]))).toEqual({
    'team_contact.m': ['contact.m'],
    level_team: true,
  });
});
