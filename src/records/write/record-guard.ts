import type { Predicate } from '../../engine/commit/call';
import type { FailureHandler } from '../../engine/commit/guard';
import { existsAt, locationName, type Location } from '../../engine/commit/location';
import type { Plan } from '../../engine/commit/plan';
import type { Stored } from '../../schema/codec/types';
import type { Layout } from '../layout';

/** Passes while a record is as it was read. Null is no record. */
export function recordUnchanged(layout: Layout, id: string, stored: Stored | null): Predicate {
  const location = layout.partitions.of(id).locate(id);
  return stored
    ? layout.format.hasStamp(location, stored.stamp)
    : { read: existsAt(location), min: 0, max: 0 };
}

/** Guards a plan on a record's being as it was read, and locks the record. */
export function expectRecord(
  plan: Plan,
  { format }: Layout,
  location: Location,
  stored: Stored | null,
  onFailure?: FailureHandler,
): void {
  if (!stored) return void plan.expectValue(location, null, onFailure);
  plan.locks.push(locationName(location));
  plan.expect(format.hasStamp(location, stored.stamp), onFailure);
}
