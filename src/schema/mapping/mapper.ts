import type { Policy } from '../../common/policy';
import { isRecord } from '../../common/values';
import type { Row } from '../codec/types';
import type { EntityModel } from '../model';
import type { EntitySchema } from '../types';
import { INVALID, readField } from './accessors';
import { compileDefaultsCheck, toMergePatch, toPatch } from './given';
import { Links } from './links';
import { checkKept, compileIncrement, compilePatch } from './patch';
import { Shape } from './shape';
import { copyTransients, hasTransients, snapshot } from './transients';
import type { Mapper } from './types';
import { keepInRow, pickFields } from './undeclared';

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
  const links = model?.relations?.length ? new Links(shape, model.relations) : undefined;
  const relations = links?.properties ?? [];
  const carriesTransients = hasTransients(shape);
  const watchesTransients = !!model?.hooks?.BeforeUpdate && hasTransients(shape, relations);
  const checkDefaults = compileDefaultsCheck(shape);

  function pack(data: unknown, base: Row | undefined, partial: boolean, loaded: Row | undefined) {
    const ids = links?.resolve(data, loaded);
    if (!ids) return shape.pack(data, base, partial);
    const row = shape.pack(data, base, true);
    for (const [slot, id] of ids) row[slot.position] = id === undefined ? id : slot.pack(id);
    if (!partial) shape.checkRequired(row, base);
    return row;
  }

  function patch(data: unknown, loaded: Row | undefined, merges: boolean): (row: Row) => Row {
    if (!isRecord(data)) return compilePatch(shape, data);
    const given = toPatch(shape, data, links?.resolve(data, loaded, !merges));
    const apply = compilePatch(shape, merges ? toMergePatch(shape, given, loaded) : given);
    const isNew = !loaded && shape.target && (data as object) instanceof shape.target;
    const check = isNew ? checkDefaults(data) : undefined;
    if (!check && !links) return apply;
    return (row) => {
      check?.(row);
      links?.checkNulls(data, row);
      return apply(row);
    };
  }

  return {
    links,
    hasSetters: shape.accessors.length > 0,
    watchesTransients,
    create: (data, loaded) => pack(data, undefined, false, loaded),
    createPartial: (data, loaded) => pack(data, undefined, true, loaded),
    checkRequired: (row) => shape.checkRequired(row),
    capture(object, base) {
      const row = pack(object, base, false, base);
      for (const slot of fixed) {
        const held = base[slot.position];
        if (held !== undefined) checkKept(slot, (row[slot.position] ??= held), held);
      }
      return keepInRow(fields, row, base);
    },
    read(object, base) {
      const row: Row = [];
      for (const slot of shape.slots) {
        const value = readField(slot, object, base[slot.position]);
        row[slot.position] = value === INVALID ? base[slot.position] : value;
      }
      return row;
    },
    keepUndeclared: (row, base) => keepInRow(fields, row, base),
    patch: (data, loaded) => patch(data, loaded, false),
    merge: (data, loaded) => patch(data, loaded, true),
    increment: (path, by) => compileIncrement(shape, path, by),
    hydrate(row, positions) {
      const shown = positions ? pickFields(row, positions) : row;
      const object = shape.unpack(shown);
      return (links ? links.clearDefaults(object, shown) : object) as T;
    },
    assign: (object, values) => shape.assign(object, values),
    copyTransients(from, to) {
      if (carriesTransients) copyTransients(shape, from, to);
      links?.remember(to);
    },
    transients: (object) => (watchesTransients ? snapshot(shape, object, relations) : undefined),
  };
}
