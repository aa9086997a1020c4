import type { Row } from '../codec/types';
import type { Policy } from '../policy';
import type { EntityModel } from '../schema/model';
import type { EntitySchema } from '../schema/types';
import { checkKept, compileIncrement, compilePatch } from './patch';
import { Shape } from './shape';
import type { Mapper } from './types';
import { keepInRow } from './undeclared';

function pick(row: Row, positions: readonly number[]): Row {
  const picked: Row = [];
  for (const position of positions) picked[position] = row[position];
  return picked;
}

/** The mapper for a reconciled schema. With no model it maps plain objects, by `property`. */
export function createMapper<T>(
  schema: EntitySchema,
  model: EntityModel | undefined,
  policy: Policy,
): Mapper<T> {
  const { name: entity, fields, generate } = schema;
  const shape = new Shape({ entity, path: '', policy }, fields, model, {
    generatesId: generate !== undefined,
  });
  const fixed = shape.slots.filter(
    ({ field }) => field.role === 'id' || field.role === 'createdAt',
  );
  return {
    create: (data) => shape.pack(data),
    createPartial: (data) => shape.pack(data, undefined, true),
    capture(object, base) {
      const row = shape.pack(object, base);
      for (const slot of fixed) {
        const held = base[slot.position];
        if (held !== undefined) checkKept(slot, (row[slot.position] ??= held), held);
      }
      return keepInRow(fields, row, base);
    },
    keepUndeclared: (row, base) => keepInRow(fields, row, base),
    patch: (patch) => compilePatch(shape, patch),
    increment: (path, by) => compileIncrement(shape, path, by),
    hydrate: (row, positions) => shape.unpack(positions ? pick(row, positions) : row) as T,
  };
}
