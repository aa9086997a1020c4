import type { EntitySchema } from '../types';
import { unstamped } from './corrupt';
import { addChanges } from './hash-diff';
import { holdsAny, layOut, textOf, valueOf, type HashField } from './hash-layout';
import { STAMP_NAME, type HashCodec, type Row } from './types';

/** A record as readable hash fields, with nested objects dotted. */
export function hashCodec(schema: EntitySchema): HashCodec {
  const { layout, fields, decode } = reader(schema);
  return {
    fields,
    decode,
    only: (positions) => reader(schema, new Set(positions)),
    encode(row, stamp) {
      const pairs = [STAMP_NAME, stamp];
      addPairs(layout, row, pairs);
      return pairs;
    },
    diff(before, after, stamp) {
      const changes = { set: [STAMP_NAME, stamp], remove: [] };
      for (const field of layout) addChanges(field, before[field.at], after[field.at], changes);
      return changes;
    },
  };
}

function reader(schema: EntitySchema, positions?: Iterable<number>) {
  const fields = [STAMP_NAME];
  const layout = layOut(schema.fields, schema.name, fields, positions);
  const blank: Row = Array.from(schema.fields, () => undefined);
  const decode: HashCodec['decode'] = (values) => {
    const stamp = values[0];
    if (!stamp) {
      if (holdsAny(values, 0, fields.length)) throw unstamped(schema.name);
      return null;
    }
    const row = blank.slice();
    for (const field of layout) row[field.at] = valueOf(field, values);
    return { row, stamp };
  };
  return { layout, fields, decode };
}

function addPairs(layout: readonly HashField[], row: Row, pairs: string[]): void {
  for (const field of layout) {
    const value = row[field.at];
    const text = textOf(field, value);
    if (text !== undefined) pairs.push(field.name, text);
    else if (value !== undefined) addPairs(field.children, value as Row, pairs);
  }
}
