import fc from 'fast-check';
import { resolvePolicy } from '../../../src/common/policy';
import { buildValueModel } from '../../../src/schema/build/entities';
import {
  CreatedAt,
  Entity,
  Field,
  PrimaryKey,
  Transient,
  UpdatedAt,
  Version,
} from '../../../src/schema/decorators/fields';
import { createMapper } from '../../../src/schema/mapping/mapper';
import { sameRow } from '../../../src/schema/mapping/merge';
import { UNSET } from '../../../src/schema/mapping/patch';
import { fromValue, keyReader, toValue } from '../../../src/schema/mapping/values';
import { open, thrown, transfer } from './setup';

const toId = ({ name, fields }, input) =>
  keyReader(
    name,
    fields.find(({ role }) => role === 'id'),
  )(input);

enum Level {
  Low,
  High,
}

class Contact {
  @Field({ tag: 1 }) mail!: string;
  @Field({ tag: 2 }) visits: number = 0;
  @Field({ tag: 3, optional: true }) phone?: string;
}

@Entity('item', { storage: 'protobuf' })
class Item {
  @PrimaryKey({ tag: 1 }) id!: number;
  @Field({ tag: 2, type: String, optional: true, nullable: true }) note?: string | null;
  @Field({ tag: 3, optional: true }) price?: number;
  @Field({ tag: 4, type: 'int', min: 0, max: 10 }) stock = 5;
  @Field({ tag: 5, optional: true }) active?: boolean;
  @Field({ tag: 6, type: BigInt, optional: true }) big?: bigint;
  @Field({ tag: 7, optional: true }) at?: Date;
  @Field({ tag: 8, optional: true }) bytes?: Buffer;
  @Field({ tag: 9, type: 'json', optional: true }) extra?: unknown;
  @Field({ tag: 10, type: Level, optional: true }) level?: Level;
  @Field({ tag: 11, type: [String], optional: true }) labels?: string[];
  @Field({ tag: 12, type: () => Contact, optional: true }) contact?: Contact;
  @Field({ tag: 13, type: [() => Contact], optional: true }) others?: Contact[];
  @Field({ tag: 14, type: String, optional: true }) colour? = 'red';
  @Transient seen = false;
}

const items = open(Item);
const patched = (data: object, patch: unknown) =>
  items.hydrate(items.patch(patch)(items.create({ id: 1, ...data })));

describe('create and hydrate', () => {
  const text = fc.string({ unit: 'binary', maxLength: 5 });
  const contact = fc.record(
    { mail: text, visits: fc.integer(), phone: text },
    { requiredKeys: ['mail', 'visits'] },
  );
  const item = fc.record(
    {
      id: fc.maxSafeInteger(),
      note: fc.option(text),
      price: fc.double({ noNaN: true }),
      stock: fc.nat(10),
      active: fc.boolean(),
      big: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
      at: fc.date({ noInvalidDate: true }),
      bytes: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
      extra: fc.jsonValue({ maxDepth: 3 }).map((json) => JSON.parse(JSON.stringify([json]))),
      level: fc.constantFrom(Level.Low, Level.High),
      labels: fc.array(text),
      contact,
      others: fc.array(contact, { maxLength: 3 }),
    },
    { requiredKeys: ['id'] },
  );

  test.each(['hash', 'protobuf'])('any record comes back exactly from %s', (storage) => {
    fc.assert(
      fc.property(item, (data) => {
        const row = transfer(items.create(data), items.schema, items.schema, storage);
        const loaded = items.hydrate(row);
        expect(loaded).toEqual({ stock: 5, colour: 'red', seen: false, ...data });
        expect(sameRow(items.fields, items.capture(loaded, row), row)).toBe(true);
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test('a patch gives what create would', () => {
    fc.assert(
      fc.property(item, item, (first, second) => {
        const patch = { ...second, id: first.id };
        const row = items.patch(patch)(Object.freeze(items.create(first)) as any);
        expect(row).toEqual(items.create({ ...first, ...patch }));
      }),
      { seed: 2 },
    );
  });

  const cycle: any = {};
  cycle.self = cycle;
  test.each([
    ['price', '42'],
    ['price', NaN],
    ['price', null],
    ['stock', 1.5],
    ['stock', -1],
    ['stock', 11],
    ['note', 'a\ud800'],
    ['note', 7],
    ['note', UNSET],
    ['active', 0],
    ['big', 2n ** 63n],
    ['big', 1],
    ['at', new Date(NaN)],
    ['at', '2020-01-01'],
    ['bytes', 'ab'],
    ['level', 'Low'],
    ['level', 2],
    ['labels', 'a'],
    ['labels', ['a', null]],
    ['labels', new Array(2)],
    ['extra', null],
    ['extra', { a: [undefined] }],
    ['extra', [new Date()]],
    ['extra', [NaN]],
    ['extra', [-0]],
    ['extra', new Map()],
    ['extra', new Array(1)],
    ['extra', [1n]],
    ['extra', cycle],
    ['contact', []],
    ['contact', new Map()],
    ['nickname', 'x'],
  ] as [string, unknown][])('%s refuses bad value %#', (field, value) => {
    const error = thrown(() => items.create({ id: 1, [field]: value }));
    expect(error).toMatchObject({ name: 'ValidationError', entity: 'item', field });
    expect(error.message).toContain(`item.${field}`);
  });

  test('names a missing or undeclared nested field, and keeps values out of messages', () => {
    expect(thrown(() => items.create({ id: 1, contact: {} })).field).toBe('contact.mail');
    expect(thrown(() => items.create({ id: 1, others: [{ mail: '', x: 1 }] })).field).toBe(
      'others.x',
    );
    const error = thrown(() => items.create({ id: 1, price: 'hunter2' }));
    expect([error.value, error.message.includes('hunter2')]).toEqual(['hunter2', false]);
  });

  test('deep or exploding JSON is a LimitError', () => {
    const nest = (depth: number): unknown => (depth ? [nest(depth - 1)] : 1);
    expect(items.hydrate(items.create({ id: 1, extra: nest(32) })).extra).toEqual(nest(32));
    expect(thrown(() => items.create({ id: 1, extra: nest(33) })).name).toBe('LimitError');
    let extra: unknown = 1;
    for (let level = 0; level < 30; level++) extra = [extra, extra];
    const small = open(Item, undefined, { maxRecordBytes: 1000 });
    expect(thrown(() => small.create({ id: 1, extra })).name).toBe('LimitError');
  });

  test('keeps -0 in numbers only', () => {
    const loaded = items.hydrate(items.create({ id: -0, price: -0 }));
    expect([loaded.id, loaded.price]).toEqual([0, -0]);
  });

  test('gives real instances that share nothing with the row or the input', () => {
    const data = {
      id: 1,
      bytes: Buffer.from('ab'),
      labels: ['a'],
      others: [{ mail: 'm' }],
      seen: true,
    };
    const row = items.create(data);
    const loaded = items.hydrate(row);
    expect(loaded).toBeInstanceOf(Item);
    expect(loaded.others[0]).toBeInstanceOf(Contact);
    for (const one of [data, loaded]) {
      one.bytes.fill(0);
      one.labels.pop();
    }
    expect(items.hydrate(row)).toMatchObject({
      bytes: Buffer.from('ab'),
      labels: ['a'],
      seen: false,
    });
  });

  test('a selection has no defaults, and can be captured', () => {
    const loaded = items.hydrate(items.create({ id: 1, price: 2 }), [0, 2]);
    expect(loaded).toEqual({ id: 1, price: 2, seen: false });
    expect(items.capture(loaded, [1, undefined, 2]).filter((value) => value !== undefined)).toEqual(
      [1, 2],
    );
  });

  test('with no model it maps plain objects, with the stored defaults', () => {
    const plain = createMapper(items.schema, undefined, resolvePolicy());
    expect(plain.hydrate(plain.create({ id: 1, contact: { mail: 'm' } }))).toStrictEqual({
      id: 1,
      stock: 5,
      contact: { mail: 'm', visits: 0 },
    });
  });

  test('a wire type bounds its field', () => {
    const wires: any = { big: 'implicit uint64', price: 'uint32' };
    const fields = items.fields.map((field) => ({ ...field, wire: wires[field.name] }));
    const plain = createMapper<any>({ ...items.schema, fields }, undefined, resolvePolicy());
    expect(plain.hydrate(plain.create({ id: 1, big: 2n ** 64n - 1n })).big).toBe(2n ** 64n - 1n);
    expect(thrown(() => plain.create({ id: 1, big: -1n })).field).toBe('big');
    expect(thrown(() => plain.create({ id: 1, price: 2 ** 32 })).field).toBe('price');
  });

  test('a single value is checked like a field', () => {
    const model = buildValueModel([() => Item], 'protobuf', 'cache');
    const values = createMapper<any>(model.schema, model, resolvePolicy());
    const row = transfer(values.create({ value: [{ id: 1 }] }), model.schema);
    expect(values.hydrate(row).value[0]).toBeInstanceOf(Item);
    expect(thrown(() => values.create({ value: [{}] })).field).toBe('value.id');
    expect(thrown(() => buildValueModel(Map, 'hash', 'cache')).name).toBe('SchemaError');
  });
});

describe('patch', () => {
  test('UNSET beats a default, also when the record is written again', () => {
    const loaded = patched({}, { colour: UNSET, stock: undefined });
    expect(['colour' in loaded, loaded.stock]).toEqual([false, 5]);
    expect(items.hydrate(items.create(loaded)).colour).toBeUndefined();
  });

  test('objects replace, and dotted keys reach inside', () => {
    const contact = { mail: 'a', phone: '1', visits: 3 };
    expect(patched({ contact }, { contact: { mail: 'b' } }).contact).toEqual({
      mail: 'b',
      visits: 0,
    });
    expect(patched({ contact }, { 'contact.mail': 'b', 'contact.phone': UNSET }).contact).toEqual({
      mail: 'b',
      visits: 3,
    });
  });

  test('a dotted key makes its object only if that is whole', () => {
    expect(patched({}, { 'contact.phone': '1', 'contact.mail': 'b' }).contact).toEqual({
      mail: 'b',
      phone: '1',
      visits: 0,
    });
    expect(patched({}, { 'contact.phone': UNSET }).contact).toBeUndefined();
    expect(thrown(() => patched({}, { 'contact.phone': '1' })).field).toBe('contact.mail');
  });

  test.each([
    [{ stock: UNSET }],
    [{ stock: 11 }],
    [{ 'others.mail': 'a' }],
    [{ 'extra.a': 1 }],
    [{ contact: { mail: 'a' }, 'contact.mail': 'b' }],
    [{ 'contact.mail': 'b', contact: UNSET }],
    [{ '__proto__.polluted': 1 }],
    [{ 'constructor.prototype.polluted': 1 }],
    [JSON.parse('{"__proto__":{"polluted":1}}')],
    [null],
    [[]],
  ])('refuses bad patch %# before it sees a row', (patch) => {
    expect(thrown(() => items.patch(patch)).name).toBe('ValidationError');
    expect('polluted' in {}).toBe(false);
  });

  test('increments within bounds, from zero when unset', () => {
    const row = items.create({ id: 1, contact: { mail: 'a' } });
    expect(items.increment('stock', -5)(row).value).toBe(0);
    expect(items.increment('big', 2)(row).value).toBe(2n);
    expect(items.hydrate(items.increment('contact.visits', 0.5)(row).row).contact.visits).toBe(0.5);
    expect(thrown(() => items.increment('stock', 6)(row)).field).toBe('stock');
    for (const [path, by] of [
      ['stock', 0.5],
      ['price', NaN],
      ['id', 1],
      ['note', 1],
      ['seen', 1],
    ] as const) {
      expect(thrown(() => items.increment(path, by)).field).toBe(path);
    }
  });
});

describe('fields that the writer keeps', () => {
  @Entity('post')
  class Post {
    @PrimaryKey({ generate: 'uuid' }) id!: string;
    @Version version!: number;
    @CreatedAt created!: Date;
    @UpdatedAt updated!: Date;
  }
  const posts = open(Post);
  const row = ['a', 3, 1000, 2000];

  test('may be missing from new data', () => {
    expect(posts.create({})).toEqual([undefined, undefined, undefined, undefined]);
    expect(thrown(() => posts.create({ id: '' })).field).toBe('id');
  });

  test('may be repeated in a patch, but not changed', () => {
    expect(posts.patch({ ...posts.hydrate(row), updated: new Date(5) })(row)).toEqual(row);
    expect(thrown(() => posts.patch({ id: 'b' })(row)).name).toBe('ValidationError');
    expect(thrown(() => posts.patch({ created: new Date(5) })(row)).name).toBe('ValidationError');
    expect(thrown(() => posts.patch({ version: 2 })(row)).name).toBe('ConflictError');
    expect(thrown(() => posts.capture({ ...posts.hydrate(row), id: 'b' }, row)).field).toBe('id');
  });
});

describe('single values', () => {
  const keyed = (kind: string): any => ({
    ...items.schema,
    fields: [{ ...items.fields[0], type: { kind } }],
  });

  test('ids come as themselves or as their digits', () => {
    expect(['9', 9, -0, '-3'].map((id) => toId(items.schema, id))).toEqual([9, 9, 0, -3]);
    expect(['9007199254740995', 9, 9n].map((id) => toId(keyed('bigint'), id))).toEqual([
      9007199254740995n,
      9n,
      9n,
    ]);
    expect(toId(keyed('string'), '__proto__')).toBe('__proto__');
  });

  test.each([
    ...['9x', '', '09', '-0', ' 9', '9\n', '1e3', undefined, null, 1.5, '9'.repeat(20)].flatMap(
      (id) => [
        ['int', id],
        ['bigint', id],
      ],
    ),
    ['int', '9007199254740993'],
    ['string', ''],
    ['string', 9],
    ['string', '\ud800'],
  ] as [string, unknown][])('a %s id refuses %p', (kind, id) => {
    expect(thrown(() => toId(keyed(kind), id)).name).toBe('ValidationError');
  });

  test('operands take their row form', () => {
    expect(toValue('item', 'at', { kind: 'date' }, new Date(-5))).toBe(-5);
    expect(fromValue({ kind: 'date' }, -5)).toEqual(new Date(-5));
    expect(thrown(() => toValue('item', 'stock', { kind: 'int' }, '1')).field).toBe('stock');
  });
});
