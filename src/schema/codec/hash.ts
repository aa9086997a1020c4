import type { EntitySchema } from '../types';
import { unstamped } from './corrupt';
import { addChanges } from './hash-diff';
import { decodeField, encodeField, hasAnyValue, hashFields, type HashField } from './hash-fields';
import { STAMP_NAME, type HashCodec, type Row } from './types';

/** A record as readable hash fields, with nested objects dotted. */
export function hashCodec(schema: EntitySchema): HashCodec {
  const { tree, fields, decode } = reader(schema);
  return {
    fields,
    decode,
    only: (positions) => reader(schema, new Set(positions)),
    encode(row, stamp) {
      const pairs = [STAMP_NAME, stamp];
      addPairs(tree, row, pairs);
      return pairs;
    },
    diff(before, after, stamp) {
      const changes = { set: [STAMP_NAME, stamp], remove: [] };
      for (const field of tree) addChanges(field, before[field.at], after[field.at], changes);
      return changes;
    },
  };
}

function reader(schema: EntitySchema, positions?: Iterable<number>) {
  const fields = [STAMP_NAME];
  const tree = hashFields(schema.fields, schema.name, fields, positions);
  const blank: Row = Array.from(schema.fields, () => undefined);
  const decode: HashCodec['decode'] = (values) => {
    const stamp = values[0];
    if (!stamp) {
      if (hasAnyValue(values, 0, fields.length)) throw unstamped(schema.name);
      return null;
    }
    const row = blank.slice();
    for (const field of tree) row[field.at] = decodeField(field, values);
    return { row, stamp };
  };
  return { tree, fields, decode };
}

function addPairs(tree: readonly HashField[], row: Row, pairs: string[]): void {
  for (const field of tree) {
    const value = row[field.at];
    const text = encodeField(field, value);
    if (text !== undefined) pairs.push(field.name, text);
    else if (value !== undefined) addPairs(field.children, value as Row, pairs);
  }
}
