/** What a mutation makes of a record. Writes in and outside transactions both go by this. */
import { DuplicateKeyError, NotFoundError } from '../../common/errors';
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import type { Lifecycle } from '../hooks/lifecycle';
import { applyEdit } from './edit';
import { withManagedFields } from './managed-fields';
import type { Decision, Mutation, NewRecord, PatchMutation, Target } from './mutation';
import { assertReachesDeleted } from './soft-delete';
import { assertOwn } from './tenancy';

export function existingRow({ layout, id, before }: Target): Row {
  if (before) return before.row;
  throw new NotFoundError(layout.schema.name, layout.idValue(id));
}

/** A new record's row under a layout, which may be later than the one that made it. */
export function rowUnder(layout: Layout, record: NewRecord): Row {
  if (record.layout === layout) return record.row;
  return layout.mapper.createPartial(record.layout.mapper.hydrate(record.row));
}

/** Whether deciding calls an update function, a hook or a validator, which may be slow or write too. */
export function runsUserCode(mutation: Mutation, lifecycle: Lifecycle | undefined): boolean {
  return mutation.kind === 'edit' || lifecycle?.intercepts(mutation) === true;
}

/** Whether a mutation can share one write with others of the same record. */
export function isCombinable(
  mutation: Mutation,
  lifecycle: Lifecycle | undefined,
): mutation is PatchMutation {
  if (mutation.kind !== 'patch' && mutation.kind !== 'increment') return false;
  return mutation.ttl === undefined && !mutation.condition && !lifecycle?.intercepts(mutation);
}

function propose(mutation: Mutation, target: Target, lifecycle: Lifecycle | undefined) {
  const { layout, id, before } = target;
  const { ttl } = mutation;
  const unchanged = before && before.row;
  const { condition } = mutation;
  if (condition && !(before && condition(layout, before.row))) {
    return { row: unchanged };
  }
  if (before && layout.isDeleted(before.row)) assertReachesDeleted(mutation, target);
  if (before) mutation.precondition?.(layout, before.row);
  switch (mutation.kind) {
    case 'insert':
      if (before) throw new DuplicateKeyError(layout.schema.name, layout.idValue(id));
      return { row: rowUnder(layout, mutation.record), ttl, source: mutation.record.source };
    case 'patch':
    case 'increment':
      return { row: mutation.compiled(layout)(existingRow(target)), ttl, source: mutation.source };
    case 'edit':
      return applyEdit(mutation, layout, existingRow(target), lifecycle);
    case 'setTtl':
      return { row: unchanged, ttl };
    case 'delete':
      return { row: null };
    case 'merge':
      return mutation.merge(target);
  }
}

function complete({ layout, id, before }: Target, decision: Decision): Decision {
  if (layout.tenantType && decision.source)
    assertOwn(layout, layout.tenantOf(id)!, decision.source);
  const row = decision.row && withManagedFields(layout, before, decision.row);
  return row === decision.row ? decision : { row, ttl: decision.ttl };
}

/** The row and the ttl to store, after the before-hooks and validators, with the managed fields set. */
export function decide(
  mutation: Mutation,
  target: Target,
  lifecycle: Lifecycle | undefined,
): Decision | Promise<Decision> {
  const proposed: Decision | Promise<Decision> = propose(mutation, target, lifecycle);
  const checked = lifecycle?.intercepts(mutation)
    ? Promise.resolve(proposed).then((one) =>
        lifecycle.beforeWrite(one, target.before, target.layout),
      )
    : proposed;
  if (checked instanceof Promise) return checked.then((one) => complete(target, one));
  return complete(target, checked);
}
