/** The writing side of an entity's change events. */
import { keyExists, type Command } from '../../engine/commit/call';
import type { Plan } from '../../engine/commit/plan';
import { toJson } from '../../schema/codec/json';
import type { Row } from '../../schema/codec/types';
import { withoutHidden } from '../../schema/hidden';
import { sameValue } from '../../schema/mapping/equality';
import type { Layout } from '../layout';
import { backlogLimit, isTrimDue, TRIM_STEP, trimAcknowledged, trimInSteps } from './trim-events';

/** What one call made of a record. With neither row, the record expired. */
export interface Transition {
  readonly before: Row | undefined;
  readonly after: Row | undefined;
}

/**
 * The name of an entry's first field, in place of `id`, where the entity has a partition key. An id
 * from before it had one may look like a scoped id, and must not pass for a tenant's.
 */
export const SCOPED_ID = 'scopedId';

/** Stream ids from here up are ahead of any clock. */
export const COUNTED_FROM = 1e14;

/**
 * The id that starts a stream. Redis counts on from an id that is ahead of its clock, so events get
 * consecutive numbers, by which a reader knows how many it missed.
 */
export function seedId(): string {
  return `${COUNTED_FROM + Date.now()}-0`;
}

function seed(key: string): Command {
  const when = keyExists(key, 0);
  return { name: 'XADD', key, args: ['MAXLEN', '0', seedId(), 'kind', 'seed'], when };
}

/** Has a plan append one event for each transition, if the entity has events. */
export function appendEvents(
  plan: Plan,
  layout: Layout,
  id: string,
  transitions: readonly Transition[],
  withValues = true,
): void {
  const { events, fields } = layout.schema;
  if (!events) return;
  const partition = layout.partitions.of(id);
  const key = partition.keys.events;
  const { hasGroups } = layout.entry;
  const limit = hasGroups ? backlogLimit(events) : events.max;
  plan
    .expect({ read: { name: 'XLEN', key }, min: 0, max: limit + TRIM_STEP }, ({ size }) =>
      trimInSteps(partition, size, limit),
    )
    .run(seed(key));
  if (hasGroups && isTrimDue(partition)) {
    (plan.afterWrite ??= []).push(() => void trimAcknowledged(layout.context, key, events.max));
  }
  const idField = layout.tenantType ? SCOPED_ID : 'id';
  const head = ['MAXLEN', String(limit), '*', idField, id, 'at', String(Date.now()), 'kind'];
  for (const { before, after } of transitions) {
    const args = [...head, after ? (before ? 'update' : 'insert') : before ? 'delete' : 'expire'];
    if (before && after) {
      const changed = fields.filter(
        ({ type, hidden }, at) => !hidden && !sameValue(type, before[at], after[at], true),
      );
      args.push('changed', JSON.stringify(changed.map(({ name }) => name)));
    }
    const row = after ?? before;
    if (events.values && withValues && row) {
      const shown = layout.hasHidden ? withoutHidden(fields, row) : row;
      args.push('record', JSON.stringify(toJson({ kind: 'object', fields }, shown)));
    }
    for (const arg of args) plan.bytes += arg.length;
    plan.effort++;
    plan.run({ name: 'XADD', key, args });
  }
}
