/** The guards of a blind write. Where they fail, nothing is written, and the caller reads the record. */
import { existsAt, locationName, type Location } from '../../engine/commit/location';
import type { Plan } from '../../engine/commit/plan';
import type { Layout } from '../layout';
import type { Partition } from '../partition';

/** There is no record to write. It never reaches users. */
export class NoRecord extends Error {}

/** What is stored does not suit a blind write. It never reaches users. */
export class MustRead extends Error {}

/** A refused blind write wastes a round trip, and an entity's records tend to be alike. */
const READS_AFTER_REFUSAL = 32;

const readsDue = new WeakMap<Layout, number>();

/** False for the writes that follow a refusal, which read first. */
export function takeBlindTurn(layout: Layout): boolean {
  const due = readsDue.get(layout);
  if (due) readsDue.set(layout, due - 1);
  return !due;
}

/** Handles the failure of a guard on what a record holds. */
export function refuseBlindWrite(layout: Layout): never {
  readsDue.set(layout, READS_AFTER_REFUSAL);
  throw new MustRead();
}

function throwNoRecord(): never {
  throw new NoRecord();
}

/** Guards on the epoch and on something being stored at a record's location, and locks that. */
export function expectStored(plan: Plan, partition: Partition, location: Location): void {
  plan.expectOnce(partition.epochGuard);
  const { key, field } = location;
  if (field === undefined) plan.guards.push({ kind: 'present', key, onFailure: throwNoRecord });
  else plan.expect({ read: existsAt(location), min: 1, max: 1 }, throwNoRecord);
  plan.locks.push(locationName(location));
}
