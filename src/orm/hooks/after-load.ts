import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import { substitute } from '../../schema/mapping/merge';
import { copyRow } from '../../schema/mapping/undeclared';
import { loadedFields, type Origin } from '../repository/origin';

/**
 * Takes the changes that `@AfterLoad` made out of a row that was built from a loaded entity: each
 * field that still has the value that the hook gave it gets the value that it was loaded with.
 * `current` is the record that the row replaces.
 */
export function undoAfterLoad(
  layout: Layout,
  origin: Origin,
  row: Row,
  current: Row | undefined,
): Row {
  const { mapper, schema } = layout;
  const convert = (from: Row) =>
    origin.layout === layout
      ? copyRow(from)
      : mapper.createPartial(origin.layout.mapper.hydrate(from));
  const shown = convert(origin.baseline!.shown!);
  const loaded = convert(loadedFields(origin));
  schema.fields.forEach(({ role }, at) => {
    // The write has already settled the id, the version and the dates.
    if (role) loaded[at] = shown[at];
    else if (origin.select && !origin.select.includes(at)) loaded[at] = current?.[at];
  });
  const restored = substitute(schema.fields, row, shown, loaded);
  mapper.checkRequired(restored);
  return current ? mapper.keepUndeclared(restored, current) : restored;
}
