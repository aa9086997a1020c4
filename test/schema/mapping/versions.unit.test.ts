import fc from 'fast-check';
import { Entity, Field, PrimaryKey } from '../../../src/schema/decorators/fields';
import { merge } from '../../../src/schema/mapping/merge';
import { open, thrown, transfer } from './setup';

class Line {
  @Field({ tag: 1 }) sku!: string;
  @Field({ tag: 2 }) count: number = 1;
}
class NewLine extends Line {
  @Field({ tag: 3, optional: true }) gift?: string;
}

@Entity('order', { storage: 'protobuf' })
class Order {
  @PrimaryKey({ tag: 1 }) id!: number;
  @Field({ tag: 2, type: { a: 'open' } }) state = 'open';
  @Field({ tag: 3, type: () => Line, optional: true }) top?: Line;
  @Field({ tag: 4, type: [() => Line] }) lines: Line[] = [];
  @Field({ tag: 5 }) total: number = 0;
}

@Entity('order', { storage: 'protobuf' })
class NewOrder extends Order {
  @Field({ tag: 2, type: { a: 'open', b: 'held' } }) override state = 'open';
  @Field({ tag: 3, type: () => NewLine, optional: true }) override top?: NewLine = undefined;
  @Field({ tag: 4, type: [() => NewLine] }) override lines: NewLine[] = [];
  @Field({ tag: 6 }) region: string = 'eu';
}

const first = open(Order);
const newer = open(NewOrder, first.schema);
const older = open(Order, newer.schema);
const data = {
  id: 1,
  region: 'us',
  top: { sku: 't', gift: 'T' },
  lines: [
    { sku: 'a', gift: 'A' },
    { sku: 'b', gift: 'B' },
  ],
};
const merged = (...args: Parameters<typeof merge>) => (merge(...args) as any).row;

describe.each([
  ['undeclared fields in a hash', older, 'hash'],
  ['undeclared fields in a blob', older, 'protobuf'],
  ['unknown bytes in a blob', first, 'protobuf'],
])('an older class keeps %s', (_, old, storage) => {
  const load = (more = {}) =>
    transfer(newer.create({ ...data, ...more }), newer.schema, old.schema, storage);
  const read = (row: any) => newer.hydrate(transfer(row, old.schema, newer.schema, storage));

  test('and never shows them', () => {
    expect(old.hydrate(load()).top).toEqual({ sku: 't', count: 1 });
    expect(thrown(() => old.patch({ region: 'x' })).field).toBe('region');
  });

  test('through patches and replacements', () => {
    const row = load();
    const lines = old.hydrate(row).lines.reverse();
    expect(read(old.patch({ top: { sku: 'u' }, lines })(row))).toMatchObject({
      region: 'us',
      top: { sku: 'u', gift: 'T' },
      lines: [{ gift: 'B' }, { gift: 'A' }],
    });
    const replaced = old.create({ id: 1, top: { sku: 'u' }, lines: [{ sku: 'a' }, { sku: 'c' }] });
    expect(read(old.keepUndeclared(replaced, row))).toMatchObject({
      region: 'us',
      top: { gift: 'T' },
      lines: [{ gift: 'A' }, { gift: undefined }],
    });
  });

  test('through repeated saves, with elements moved, changed and added', () => {
    let base = load({ state: 'held' });
    const order = old.hydrate(base);
    order.lines.unshift({ sku: 'c' });
    for (const count of [2, 3, 4]) {
      order.lines.reverse()[1].count = count;
      const theirs = transfer(base, old.schema, old.schema, storage);
      base = merged(old.fields, base, old.capture(order, base), theirs);
    }
    expect(read(base)).toMatchObject({
      state: 'held',
      region: 'us',
      lines: [
        { sku: 'b', gift: 'B' },
        { sku: 'a', gift: 'A', count: 4 },
        { sku: 'c', gift: undefined },
      ],
    });
  });
});

test('an older class writes the stored default, and only its own enum values', () => {
  expect(older.create({ id: 1 })[5]).toBe('eu');
  expect(thrown(() => older.create({ id: 1, state: 'held' })).field).toBe('state');
});

describe('merge', () => {
  const base = first.create({ id: 1, top: { sku: 't' }, lines: [{ sku: 'a' }, { sku: 'b' }] });
  const edit = (patch: object) => first.patch(patch)(base);

  test('joins changes to different fields, and refuses those to the same one', () => {
    const patch = fc.record(
      {
        total: fc.constantFrom(-0, 1),
        'top.sku': fc.constantFrom('x', 'y'),
        'top.count': fc.constant(7),
        lines: fc.constant([]),
      },
      { requiredKeys: [] },
    );
    fc.assert(
      fc.property(patch, patch, (mine, theirs) => {
        const result = merge(first.fields, base, edit(mine), edit(theirs));
        const shared = Object.keys(mine).filter((key) => key in theirs);
        if (shared.length > 0) expect(shared).toContain((result as any).conflict);
        else expect(result).toEqual({ row: edit({ ...mine, ...theirs }) });
      }),
      { seed: 3, numRuns: 300 },
    );
  });

  test('a change inside an object that they removed is a conflict', () => {
    expect(merge(first.fields, base, edit({ 'top.sku': 'x' }), base.with(2, undefined))).toEqual({
      conflict: 'top',
    });
  });

  test('a copy loaded before a newer class arrived keeps what that class wrote', () => {
    const order = first.hydrate(base);
    order.lines.shift();
    order.lines[0].count = 2;
    order.top.count = 3;
    const theirs = transfer(newer.create(data), newer.schema, older.schema);
    const row = merged(older.fields, base, first.capture(order, base), theirs);
    expect(newer.hydrate(transfer(row, older.schema, newer.schema))).toMatchObject({
      region: 'us',
      top: { gift: 'T', count: 3 },
      lines: [{ sku: 'b', gift: 'B', count: 2 }],
    });
  });
});
