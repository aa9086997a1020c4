/** Makes entities from records, and tracks what each was loaded with. */
import type { Found } from '../../query/finder';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import type { Guess } from '../../records/write/read-modify-write';
import type { Stored } from '../../schema/codec/types';
import { sameFields } from '../../schema/mapping/equality';
import { changedBetween } from '../../schema/mapping/transients';
import { takeBaseline } from './baseline';
import { loadedFields, originOf, setOrigin } from './origin';

/** A record as the guess for a later write. One with no stamp is uncommitted, so it is no guess. */
export function toGuess(layout: Layout, stored: Stored): Guess | undefined {
  return stored.stamp === '' ? undefined : { layout, state: stored };
}

/** The instance for a record, with the origin that `save` needs. */
export function toEntity<T>(
  table: Table,
  layout: Layout,
  stored: Stored,
  select?: readonly number[],
): T {
  const entity = layout.mapper.hydrate(stored.row, select);
  const seen = select ? undefined : toGuess(layout, stored);
  const baseline = takeBaseline(layout, entity, stored.row, select, false);
  setOrigin(entity, { table, layout, base: stored.row, seen, select, baseline });
  return entity as T;
}

/** Whether the caller has changed an entity since it was loaded or last saved. */
function hasUnsavedChanges(entity: object): boolean {
  const origin = originOf(entity);
  if (!origin) return false;
  const { layout, baseline } = origin;
  const { mapper, schema } = layout;
  const loaded = loadedFields(origin);
  // A setter may show a value that was stored before it existed in another form.
  const shown =
    baseline?.shown ?? (mapper.hasSetters ? mapper.read(mapper.hydrate(loaded), loaded) : loaded);
  const current = mapper.read(entity, shown);
  for (const [{ position }, id] of mapper.relationProperties?.resolve(entity, loaded) ?? [])
    current[position] = id;
  return (
    !sameFields(schema.fields, current, shown, false) ||
    changedBetween(baseline?.transients, mapper.transients(entity)).length > 0
  );
}

/** Makes what `include` and `@AfterLoad` have put in an entity count as loaded, not as an edit. */
export function finishLoading(entity: object, afterLoad: boolean): void {
  const origin = originOf(entity)!;
  const { layout, base, select } = origin;
  layout.mapper.relationProperties?.rememberLoaded(entity, hasUnsavedChanges);
  if (!afterLoad) return;
  setOrigin(entity, { ...origin, baseline: takeBaseline(layout, entity, base, select, true) });
}

/** Takes the hidden fields that were not selected out of some entities, once their hooks have run. */
export function concealHidden<T>(
  entities: T[],
  { layout, select }: Pick<Found, 'layout' | 'select'>,
): T[] {
  const { hidden } = layout.mapper;
  if (hidden) for (const entity of entities) if (entity) hidden.conceal(entity, select);
  return entities;
}

/** One instance, or null, for each record that was looked for. */
export function toEntities<T>(table: Table, { layout, records, select }: Found): (T | null)[] {
  return records.map((stored) => stored && toEntity<T>(table, layout, stored, select));
}
