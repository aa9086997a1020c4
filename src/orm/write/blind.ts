/** Chooses the writes that are blind: those that need no old values, and so read none first. */
import { isOutOfMemory } from '../../common/connection-failure';
import { NotFoundError } from '../../common/errors';
import { reportRetry } from '../../common/tracing';
import { StaleSchema } from '../../engine/stale';
import { isPaused } from '../../records/catalog/conversion';
import type { Layout } from '../../records/layout';
import { blindDelete } from '../../records/write/blind-delete';
import { MustRead, NoRecord, takeBlindTurn } from '../../records/write/blind-guards';
import { BlindPatcher } from '../../records/write/blind-patch';
import type { Stored } from '../../schema/codec/types';
import { isChild, rulesOf } from '../relations/rules';
import type { EntityRuntime } from '../session/runtime';
import { decide } from './decide';
import type { Decision, Mutation, PatchMutation, Written } from './mutation';

/** Stands in for a record whose values were not read. */
const UNREAD: Stored = { row: [], stamp: '' };

/** Whether a mutation needs none of the record's old values. */
function canBeBlind(runtime: EntityRuntime, layout: Layout, id: string, mutation: Mutation) {
  const { table, lifecycle } = runtime;
  const { events, referencedBy, fields } = layout.schema;
  if (mutation.kind !== 'delete' && mutation.kind !== 'patch') return false;
  if (mutation.condition || mutation.precondition || lifecycle?.intercepts(mutation)) return false;
  // Such a write is refused, but only once the record is known to be there.
  if (layout.behind || isPaused(layout.entry.conversion)) return false;
  if (mutation.kind === 'delete') {
    if (referencedBy || (events && events.values) || lifecycle?.hooks.AfterDelete) return false;
    // An entry of the deadline index can be found only by the old deadline.
    return layout.indexes.length === 0 && !layout.partitions.of(id).expiring;
  }
  // An event lists the fields whose values changed, and a new ttl replaces that entry too.
  if (events || mutation.ttl !== undefined) return false;
  // Only a read tells that a record is soft-deleted, and so not to be patched.
  if (layout.at.deletedAt >= 0) return false;
  const { overwrites } = mutation.compiled(layout);
  if (!overwrites || !BlindPatcher.of(layout)?.canOverwrite(overwrites)) return false;
  const isSet = (name: string) => overwrites.some((at) => fields[at].name === name);
  return !isChild(table, layout) || !rulesOf(table.declared, layout).some((r) => isSet(r.field));
}

async function patch(runtime: EntityRuntime, layout: Layout, id: string, mutation: PatchMutation) {
  const checking = runtime.rules.beforeWrite(runtime.table, layout, mutation);
  if (checking) await checking;
  const { row } = decide(mutation, { layout, id, before: UNREAD }, undefined) as Decision;
  return BlindPatcher.of(layout)!.commit(id, row!, mutation.compiled(layout).overwrites!);
}

/** Commits a mutation as a blind write if it can be one, and otherwise by `guarded`. */
export function writeBlindOr(
  guarded: () => Promise<Written>,
  runtime: EntityRuntime,
  id: string,
  mutation: Mutation,
): Promise<Written> {
  const { table } = runtime;
  const { layout } = table;
  if (!canBeBlind(runtime, layout, id, mutation) || !takeBlindTurn(layout)) return guarded();
  const onError = async (error: unknown): Promise<Written> => {
    if (error instanceof NoRecord) {
      if (mutation.kind === 'delete') return { layout, before: null, after: null };
      throw new NotFoundError(layout.schema.name, layout.idValue(id));
    }
    if (error instanceof StaleSchema) {
      await table.refresh(layout);
      reportRetry('schema', layout.schema.name);
    } else if (!(error instanceof MustRead) && !isOutOfMemory(error)) throw error;
    return guarded();
  };
  if (mutation.kind === 'patch') return patch(runtime, layout, id, mutation).catch(onError);
  return blindDelete(layout, id).then(() => ({ layout, before: UNREAD, after: null }), onError);
}
