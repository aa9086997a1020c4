import fc from 'fast-check';
import { Index, PrimaryKey, Version } from '../../src/schema/decorators/fields';
import { reconcile, sameStored } from '../../src/schema/reconcile';
import { nested, schemaOf } from './define';

const text = { type: String };
const maybe = { type: String, optional: true };
const protobuf = { storage: 'protobuf' };
const defaulted = { defaults: { a: 'x' } };

test.each([
  ['changed its type', schemaOf({ a: text }), schemaOf({ a: { type: [String] } })],
  [
    'thing.a.b changed its type',
    schemaOf({ a: { type: nested({ b: text }) } }),
    schemaOf({ a: { type: nested({ b: { type: Date } }) } }),
  ],
  ['new and required', schemaOf({}), schemaOf({ a: text })],
  ['is now required', schemaOf({ a: maybe }), schemaOf({ a: text })],
  [
    'its index lacks the default',
    schemaOf({ a: [maybe, Index] }),
    schemaOf({ a: text }, defaulted),
  ],
  ['no longer nullable', schemaOf({ a: { ...text, nullable: true } }), schemaOf({ a: text })],
  ['would lose it', schemaOf({ a: text }, defaulted), schemaOf({ a: maybe })],
  ['lacks the required stored field a', schemaOf({ a: text }), schemaOf({})],
  ['changed its role', schemaOf({ a: { type: 'int' } }), schemaOf({ a: Version })],
  [
    'changed its protobuf number',
    schemaOf({ a: { ...text, tag: 2 } }, protobuf),
    schemaOf({ a: { ...text, tag: 3 } }, protobuf),
  ],
  [
    'reuses the protobuf number 2',
    schemaOf({ a: { ...maybe, tag: 2 } }, protobuf),
    schemaOf({ b: { ...maybe, tag: 2 } }, protobuf),
  ],
  [
    'changed its primary key',
    schemaOf({}),
    schemaOf({ id: PrimaryKey({ type: Number, name: 'key' }) }),
  ],
  ['changed its storage', schemaOf({}), schemaOf({}, protobuf)],
  ['changed its partitions', schemaOf({}), schemaOf({}, { partitions: 2 })],
  ['changed its buckets', schemaOf({}), schemaOf({}, { buckets: 2 })],
  ['changed its group', schemaOf({}), schemaOf({}, { group: 'g' })],
  [
    'another definition',
    schemaOf({ a: [text, Index] }),
    schemaOf({ a: [text, Index({ unique: true })] }),
  ],
])('unsafe: %s', (message, stored, declared) => {
  const { problems } = reconcile(stored, declared);
  expect(problems).toEqual([expect.stringContaining(message)]);
  expect(problems[0]).toContain('store.migrate(');
});

test('a renamed property, new bounds and a ttl are no reason to store', () => {
  const stored = schemaOf({ a: { type: Number } });
  const { schema, problems } = reconcile(
    stored,
    schemaOf({ b: { type: Number, name: 'a', min: 1 } }, { ttl: 5 }),
  );
  expect([problems, sameStored(stored, schema), schema.fields[1].property]).toEqual([
    [],
    true,
    'b',
  ]);
});

test('the first default stays, new indexes build, and stored ones are kept', () => {
  const stored = schemaOf({ a: [text, Index] }, defaulted);
  const { schema } = reconcile(
    stored,
    schemaOf({ b: [maybe, Index], a: text }, { defaults: { a: 'y' } }),
  );
  expect(schema.fields.map(({ name, fallback }) => [name, fallback])).toEqual([
    ['id', undefined],
    ['b', undefined],
    ['a', 'x'],
  ]);
  expect(schema.indexes.map(({ name, state }) => [name, state])).toEqual([
    ['a', 'ready'],
    ['b', 'building'],
  ]);
  expect(sameStored(stored, schema)).toBe(false);
});

test('a protobuf enum may gain members, but not change its type', () => {
  const withWire = (wire: string, ...values: string[]) => {
    const schema = schemaOf({ a: { type: { ...values }, tag: 2 } }, protobuf);
    return { ...schema, fields: schema.fields.with(1, { ...schema.fields[1], wire }) };
  };
  const [older, newer] = [withWire('enum {"x":0}', 'x'), withWire('enum {"x":0,"y":1}', 'x', 'y')];
  expect(sameStored(reconcile(newer, older).schema, newer)).toBe(true);
  expect(reconcile(older, newer).problems).toEqual([]);
  expect(reconcile(older, withWire('string', 'x')).problems).toEqual([
    expect.stringContaining('protobuf type'),
  ]);
});

test('versions that differ safely open in any order, and then stop storing', () => {
  const names = fc.shuffledSubarray(['a', 'b', 'c']);
  const version = fc
    .tuple(
      names,
      names,
      fc.shuffledSubarray(['x', 'y', 'z'], { minLength: 1 }),
      fc.string(),
      fc.boolean(),
    )
    .map(([outer, inner, members, fallback, indexed]) => {
      const optional = (list: string[]) =>
        Object.fromEntries(list.map((name) => [name, { ...maybe, tag: name.charCodeAt(0) }]));
      const fields = {
        ...optional(outer),
        list: { type: [nested({ key: { ...text, tag: 1 }, ...optional(inner) })], tag: 2 },
        state: [{ type: { ...members }, tag: 3 }, ...(indexed ? [Index] : [])],
        ...(fallback && { note: { ...text, tag: 4 } }),
      };
      return schemaOf(fields, { ...protobuf, defaults: fallback ? { note: fallback } : {} });
    });
  fc.assert(
    fc.property(fc.array(version, { minLength: 2, maxLength: 4 }), (versions) => {
      let stored = versions[0];
      for (const [turn, declared] of [...versions, ...versions].entries()) {
        const { schema, problems } = reconcile(JSON.parse(JSON.stringify(stored)), declared);
        expect(problems).toEqual([]);
        const own = declared.fields.map((field) => field.name);
        expect(
          schema.fields
            .map((field) => (field.undeclared ? undefined : field.name))
            .slice(0, own.length + 1)
            .filter(Boolean),
        ).toEqual(own);
        if (turn >= versions.length) expect(sameStored(stored, schema)).toBe(true);
        stored = schema;
      }
    }),
    { seed: 4, numRuns: 60 },
  );
});
