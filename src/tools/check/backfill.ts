/** The writes that bring indexes into line with records, while other writers run. */
import type { Stored } from '../../schema/codec/types';
import { remedy } from '../../engine/commit/committer';
import type { Test } from '../../engine/commit/plan';
import { ConflictError, UniqueViolationError } from '../../common/errors';
import { ID_INDEX } from '../../indexes/kinds/ordered';
import { backoff } from '../../common/retry';
import { Claim } from '../../records/claims/claim';
import type { Layout } from '../../records/layout';
import { DEADLINE_INDEX, type Shard } from '../../records/partition';
import { StaleRecord, throwStaleRecord } from '../../engine/stale';
import { deadlineOf } from '../../indexes/stamp';
import { planClaims, reserve, resolveClaim, settle } from '../../records/claims/reservations';
import { sweepRecord } from '../../records/write/commit';
import { Draft } from '../../records/write/draft';
import { noteText } from '../../records/expiry/note';
import { deadlineMember, expectRecord, planChange } from '../../records/write/plan-change';

/** A unique value of a record that another record holds. */
export interface Clash {
  readonly index: string;
  readonly owner: string;
}

/**
 * Commits what `fill` drafts, and drafts it again while a page is merely in the way. A refused draft
 * with claims throws `StaleRecord`, as another process may have taken them for the same record.
 */
export async function commitDraft(shard: Shard, fill: (draft: Draft) => void): Promise<void> {
  for (let attempt = 1; attempt <= 200; attempt++) {
    if (attempt > 3) await backoff(attempt - 3);
    const draft = new Draft(shard.slot, false);
    draft.enter(shard);
    fill(draft);
    if (draft.unplaced.length > 0) {
      await Promise.all(draft.unplaced.map(([index, member]) => index.prepare(member)));
      continue;
    }
    const remote = draft.claims.length > 0 ? planClaims(draft, false) : [];
    const held = remote.length > 0 ? await reserve(remote) : [];
    if (!held) throw new StaleRecord();
    const { refusals } = await shard.committer.commit(draft.plan);
    if (held.length > 0) await settle(held, refusals.length === 0);
    if (refusals.length === 0) return;
    await remedy(refusals);
    for (const { layout, id } of draft.unswept) await sweepRecord(layout, id);
    if (draft.claims.length > 0) throw new StaleRecord();
  }
  throw new ConflictError('Other writers kept an index from being mended or built; try again.');
}

/** Commits a draft if some tests pass, and says whether they did. */
export async function commitIf(
  shard: Shard,
  tests: readonly Test[],
  fill: (draft: Draft) => void,
): Promise<boolean> {
  try {
    await commitDraft(shard, (draft) => {
      for (const test of tests) draft.plan.expect(test, throwStaleRecord).locks.push(test.read.key);
      fill(draft);
    });
    return true;
  } catch (error) {
    if (error instanceof StaleRecord) return false;
    throw error;
  }
}

/** The members that a record has in an ordered index, be it a declared one or the mapper's. */
export function membersIn(
  layout: Layout,
  name: string,
  idPart: string,
  { row, stamp }: Stored,
): readonly string[] {
  if (name === ID_INDEX) return [idPart];
  if (name !== DEADLINE_INDEX)
    return layout.indexes.find((i) => i.name === name)!.members(row, idPart);
  const deadline = deadlineOf(stamp);
  return deadline === undefined ? [] : [deadlineMember(deadline, idPart)];
}

/** Sorts a record's unique values into those that it can take and those that others hold. */
async function sortClaims(claims: readonly Claim[], id: string) {
  const free: Claim[] = [];
  const clashes: Clash[] = [];
  const holders = await Promise.all(claims.map((claim) => claim.read()));
  for (const [i, claim] of claims.entries()) {
    const holder = holders[i];
    if (holder?.owner === id) continue;
    try {
      if (holder) await resolveClaim({ claim, taker: id });
      free.push(claim);
    } catch (error) {
      if (!(error instanceof UniqueViolationError)) throw error;
      clashes.push({ index: claim.index.name, owner: String(error.ownerId) });
    }
  }
  return { free, clashes };
}

async function enter(layout: Layout, id: string, stored: Stored, names: readonly string[]) {
  const shard = layout.shardOf(id);
  const idPart = layout.idPart(id);
  const { row, stamp } = stored;
  const claims = layout.indexes
    .filter((index) => names.includes(index.name))
    .flatMap((index) => index.claims(row).map((value) => new Claim(layout, index, value)));
  const { free, clashes } = await sortClaims(claims, id);
  await commitDraft(shard, (draft) => {
    if (free.some((claim) => claim.shard !== shard)) {
      // A new stamp stops a writer who saw no claim to release, and would leave this one behind.
      planChange(draft, { layout, id, before: stored, after: row });
    } else {
      expectRecord(draft.plan, layout, shard.keys.record(id), stored, throwStaleRecord);
      if (deadlineOf(stamp) !== undefined) {
        const args = [noteText(layout, row, idPart, stamp)];
        draft.plan.run({ name: 'SET', key: shard.keys.note(id), args });
      }
    }
    for (const name of names) {
      const index = shard.index(name);
      for (const member of membersIn(layout, name, idPart, stored)) draft.index(index, member, 1);
    }
    for (const claim of free) draft.claim(claim, 'taker', id);
  });
  return clashes;
}

/**
 * Gives a record its members and claims in some indexes, and brings its note up to date. `known` is
 * the record as last read. It gives the unique values that it had to leave to their owners.
 */
export async function backfill(
  layout: Layout,
  id: string,
  known: Stored,
  names: readonly string[],
): Promise<Clash[]> {
  let stored: Stored | null = known;
  for (let attempt = 1; stored; attempt++) {
    try {
      return await enter(layout, id, stored, names);
    } catch (error) {
      if (!(error instanceof StaleRecord || error instanceof UniqueViolationError)) throw error;
      if (attempt >= layout.context.policy.maxAttempts) {
        const entity = layout.schema.name;
        const message = `Other writers kept changing a record of ${entity} while it was being indexed; try again.`;
        throw new ConflictError(message, { entity, id: layout.idValue(id) });
      }
    }
    if (attempt > 3) await backoff(attempt - 3);
    [stored] = await layout.load([id]);
  }
  return [];
}
