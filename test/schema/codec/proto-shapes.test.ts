import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { mapOf, oneOf, PrimaryKey, recordOf, Transient } from 'keywright';
import { protobufCodec } from '../../../src/schema/codec/protobuf';
import { protoText } from '../../../src/schema/proto/print';
import { nested, schemaOf } from '../define';

const folder = mkdtempSync(join(tmpdir(), 'keywright-'));
afterAll(() => rmSync(folder, { recursive: true }));

function save(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

const file = save(
  'thing.proto',
  `syntax = "proto3";
  message Card { string last4 = 1; }
  message Cash {}
  message Refund { oneof to { Cash cash = 3; Card gift_card = 9; } }
  message Thing {
    int32 id = 1;
    map<string, string> names = 2;
    map<int32, Card> cards = 3;
    oneof paid_by { Cash cash = 7; Card gift_card = 5; }
    Refund refund = 8;
  }`,
);
const Cash = nested({ isOpen: Transient });
const union = oneOf({ giftCard: nested({ last4: { type: String } }), cash: Cash });
const FIELDS = {
  id: PrimaryKey({ type: 'int' }),
  names: { type: recordOf(String) },
  cards: { type: mapOf(nested({ last4: { type: String } })) },
  paidBy: { type: union, nullable: true },
  refund: { type: union, optional: true },
};
const schemaWith = (fields) =>
  schemaOf(fields, { storage: 'protobuf', proto: { file, message: 'Thing' } });
const schema = schemaWith(FIELDS);
const codec = protobufCodec(schema, { stamped: false });
const row = [
  1,
  new Map([['de', 'Tee']]),
  new Map([['-4', ['1']]]),
  [['2'], undefined],
  [undefined, []],
];

test('keeps a null oneof and empty maps, and refuses a key that does not fit', () => {
  const empty = [1, new Map(), new Map(), null, undefined];
  expect(codec.decode(codec.encode(empty, '')).row).toEqual(empty);
  for (const key of ['a', '01', '2147483648']) {
    expect(() => codec.encode(row.with(2, new Map([[key, ['1']]])), '')).toThrow('int32 keys');
  }
});

test('reads an entry that lacks its zeros, and the last member of a oneof', () => {
  const { row: read } = codec.decode(Buffer.from('12001a002a003a00', 'hex'));
  expect(read.slice(1, 4)).toEqual([new Map([['', '']]), new Map([['0', ['']]]), [undefined, []]]);
});

test('names what does not fit the file', () => {
  const wallet = oneOf({ wallet: nested({ a: { type: String } }) });
  expect(() => schemaWith({ ...FIELDS, paidBy: { type: wallet } })).toThrow('not in the oneof');
  expect(() => schemaWith({ ...FIELDS, paidBy: { type: String } })).toThrow('the type oneOf');
  expect(() => schemaWith({ ...FIELDS, refund: { type: mapOf(String) } })).toThrow('not a map');
});

const hasProtoc = spawnSync('protoc', ['--version']).status === 0;

(hasProtoc || process.env.CI ? test : test.skip)('protoc decodes maps and oneofs', () => {
  for (const source of [file, save('printed.proto', protoText(schema))]) {
    const input = codec.encode(row, '');
    const text = execFileSync('protoc', [`-I${folder}`, '--decode=Thing', source], { input });
    expect(String(text).replace(/\s+/g, ' ').replace('giftCard', 'gift_card').trim()).toBe(
      'id: 1 names { key: "de" value: "Tee" } cards { key: -4 value { last4: "1" } } gift_card { last4: "2" } refund { cash { } }',
    );
  }
  expect(protoText(schema)).toMatch(/map<int32, \w+> cards = 3;\s+oneof paidBy \{/);
});
