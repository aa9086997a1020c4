import { resolvePolicy, type PolicyOptions } from '../../../src/common/policy';
import { buildEntities } from '../../../src/schema/build/entities';
import { hashCodec } from '../../../src/schema/codec/hash';
import { protobufCodec } from '../../../src/schema/codec/protobuf';
import type { Row } from '../../../src/schema/codec/types';
import { createMapper } from '../../../src/schema/mapping/mapper';
import { reconcile } from '../../../src/schema/reconcile';
import type { Class, EntitySchema } from '../../../src/schema/types';

/** A class's mapper, as a store would make it over the `stored` schema. */
export function open(target: Class, stored?: EntitySchema, policy?: PolicyOptions) {
  const [model] = buildEntities([target]);
  const { schema, problems } = reconcile(stored ?? model.schema, model.schema);
  expect(problems).toEqual([]);
  return {
    schema,
    fields: schema.fields,
    ...createMapper<any>(schema, model, resolvePolicy(policy)),
  };
}

/** A row written under one schema, as it reads under another. */
export function transfer(row: Row, from: EntitySchema, to = from, storage = 'protobuf') {
  if (storage === 'protobuf') {
    return protobufCodec(to).decode(protobufCodec(from).encode(row, 'revision')).row;
  }
  const pairs = hashCodec(from).encode(row, 'revision');
  const hash = new Map(pairs.flatMap((name, at) => (at % 2 ? [] : [[name, pairs[at + 1]]])));
  const codec = hashCodec(to);
  return codec.decode(codec.fields.map((name) => hash.get(name) ?? null))!.row;
}

/** What a call throws. */
export function thrown(call: () => unknown): any {
  try {
    call();
  } catch (error) {
    return error;
  }
  throw new Error('Nothing was thrown.');
}
