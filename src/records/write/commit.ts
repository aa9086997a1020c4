import type { Stored } from '../../schema/codec/types';
import { remedy } from '../../engine/commit/committer';
import type { Outcome, Plan } from '../../engine/commit/plan';
import type { Context } from '../../engine/context';
import { ConflictError, UnknownOutcomeError } from '../../common/errors';
import { appendEvents } from './events';
import { NO_ARGS, ReadKind } from '../../engine/read/reader';
import { backoff } from '../../common/retry';
import type { Layout } from '../layout';
import { refuse } from '../restricted-partition';
import { behindError } from '../catalog/schema-version';
import { StaleRecord } from '../../engine/stale';
import { planClaims, reserve, settle, type Reservation } from '../claims/reservations';
import { Draft } from './draft';
import { parseNote } from '../expiry/note';
import { planChange, type Change } from './plan-change';

/** What a transaction adds to the changes of its records. */
export interface Extension {
  /** Whether its plan may span hashtags. */
  readonly anywhere: boolean;
  /** Called on each draft of the plan, once the records are in it. */
  extend(draft: Draft): void;
}

export interface Committed {
  /** Each change's record as it now is. */
  readonly records: readonly (Stored | null)[];
  readonly replies: readonly unknown[];
}

/** How often a plan is made again at once, before there are pauses between. */
const EAGER_ATTEMPTS = 3;
/** No user's function runs again here, so a low `policy.maxAttempts` does not cut it short. */
const MIN_ATTEMPTS = 200;

const EXPIRY = [{ before: undefined, after: undefined }];

/**
 * Commits changes in one atomic step. It deals with what is merely in the way (a moved page, a dead
 * claim, an expired record's leftovers) and throws `StaleRecord` or `StaleSchema` for the caller
 * to read again.
 */
export async function commitChanges(
  context: Context,
  slot: string,
  changes: readonly Change[],
  extension?: Extension,
): Promise<Committed> {
  for (const { layout, id, after, note } of changes) {
    // A sweep and a guard on a record that was only read put no values into Redis.
    if (!layout.behind || note || after === undefined) continue;
    await refuse(layout.shardOf(id), behindError(layout.schema.name, layout.entry.version));
  }
  const [first] = changes;
  // A sweep needs no place, as it may be the work of a write that holds one.
  const admission = first && !first.note ? first.layout.shardOf(first.id).admission : undefined;
  const waiting = admission?.enter();
  if (waiting) await waiting;
  let failure: unknown;
  try {
    return await commitAdmitted(context, slot, changes, extension);
  } catch (error) {
    throw (failure = error);
  } finally {
    admission?.leave(failure);
  }
}

async function commitAdmitted(
  context: Context,
  slot: string,
  changes: readonly Change[],
  extension: Extension | undefined,
): Promise<Committed> {
  const unheld = extension && new Set<string>();
  for (let attempt = 1; attempt <= Math.max(context.policy.maxAttempts, MIN_ATTEMPTS); attempt++) {
    if (attempt > EAGER_ATTEMPTS) await backoff(attempt - EAGER_ATTEMPTS);
    const draft = new Draft(slot, extension !== undefined || changes.length > 1);
    const records = changes.map((change) => planChange(draft, change));
    if (draft.unplaced.length > 0) {
      await Promise.all(draft.unplaced.map(([index, member]) => index.prepare(member)));
      continue;
    }
    for (const { claim, taker, releaser } of draft.claims) {
      if (taker === undefined || claim.index.schema.state === 'ready') continue;
      await claim.layout.owner?.assertUnheld?.(claim, releaser);
    }
    const { plan } = draft;
    plan.frees = changes.length > 0 && changes.every((change) => !change.after);
    const remote =
      draft.claims.length > 0 ? planClaims(draft, extension?.anywhere ?? false, unheld) : [];
    extension?.extend(draft);
    const held = remote.length > 0 ? await reserve(remote) : [];
    if (!held) continue;
    const { refusals, replies } = await (held.length > 0
      ? commitReserved(context, draft, held)
      : context.committer.commit(plan));
    if (refusals.length === 0) {
      // A sweep that ran while the plan waited has found nothing, and stopped.
      for (const shard of draft.expiring) shard.markExpiring();
      return { records, replies };
    }
    await remedy(refusals);
    for (const { layout, id } of draft.unswept) await sweepRecord(layout, id);
  }
  throw new ConflictError(
    'Other writers kept a write from its index pages or unique values; try again, or raise policy.maxAttempts.',
  );
}

async function commitReserved(
  context: Context,
  { plan }: Draft,
  held: Reservation[],
): Promise<Outcome> {
  try {
    const outcome = await context.committer.commit(plan);
    await settle(held, outcome.refusals.length === 0);
    return outcome;
  } catch (error) {
    if (!(error instanceof UnknownOutcomeError)) await settle(held, false);
    throw error;
  }
}

/** Removes what an expired record left behind. It says what it found in the record's place. */
export async function sweepRecord(layout: Layout, id: string): Promise<'alive' | 'swept' | 'none'> {
  const shard = layout.shardOf(id);
  const key = shard.keys.note(id);
  for (;;) {
    const [alive, text] = await shard.reader.text([
      { name: 'EXISTS', keys: [shard.keys.record(id).key], args: NO_ARGS, kind: ReadKind.plain },
      { name: 'GET', keys: [key], args: NO_ARGS, kind: ReadKind.plain },
    ]);
    if (!text) return 'none';
    if (alive) return 'alive';
    const note = parseNote(key, text as string);
    const accompany = (plan: Plan) => appendEvents(plan, layout, id, EXPIRY);
    const change = { layout, id, before: null, after: null, note, accompany };
    try {
      await commitChanges(layout.context, shard.slot, [change]);
      return 'swept';
    } catch (error) {
      if (!(error instanceof StaleRecord)) throw error;
    }
  }
}
