import type { Found } from '../../query/finder';
import type { Layout } from '../../records/layout';
import type { Table } from '../../records/table';
import type { Guess } from '../../records/write/read-modify-write';
import type { Stored } from '../../schema/codec/types';
import { takeBaseline } from './baseline';
import { originOf, setOrigin } from './origin';

/** A record as a guess for a later write. One with no stamp was never in Redis by itself. */
export function asSeen(layout: Layout, stored: Stored): Guess | undefined {
  return stored.stamp === '' ? undefined : { layout, state: stored };
}

/** The instance for a record, which `save` will know. */
export function toEntity<T>(
  table: Table,
  layout: Layout,
  stored: Stored,
  select?: readonly number[],
): T {
  const entity = layout.mapper.hydrate(stored.row, select);
  const seen = select ? undefined : asSeen(layout, stored);
  const baseline = takeBaseline(layout, entity, stored.row, select, false);
  setOrigin(entity, { table, layout, base: stored.row, seen, select, baseline });
  return entity as T;
}

/** Makes what `include` and `@AfterLoad` have put in an entity count as loaded, not as an edit. */
export function finishLoading(entity: object, afterLoad: boolean): void {
  const origin = originOf(entity)!;
  const { layout, base, select } = origin;
  layout.mapper.links?.rememberLoaded(entity);
  if (!afterLoad) return;
  setOrigin(entity, { ...origin, baseline: takeBaseline(layout, entity, base, select, true) });
}

/** One instance, or null, for each record that was looked for. */
export function toEntities<T>(table: Table, { layout, records, select }: Found): (T | null)[] {
  return records.map((stored) => stored && toEntity<T>(table, layout, stored, select));
}
