/**
 * Taking and releasing unique values. A claim on the record's hashtag changes in the record's own
 * plan. One in another partition is reserved first and settled after, and a reservation only ever
 * gives way once its writer has been fenced off.
 */
import { Plan, cellName, clearCell, fillCell, readCell } from '../../engine/commit/plan';
import { CrossSlotError, UniqueViolationError } from '../../common/errors';
import { declaredName } from '../../indexes/stand-in';
import { nextToken } from '../../engine/keys/token';
import { reservedText, settledText, type Claim, type Holder } from './claim';
import { overwrite } from '../../engine/commit/overwrite';
import { assertString, expectBucketRoom, readCells } from '../formats/record-format';
import type { Shard } from '../partition';
import { throwStaleRecord } from '../../engine/stale';
import { monotonicNow, sleep } from '../../common/timers';
import type { ClaimChange, Draft } from '../write/draft';
import { expectRecord } from '../write/plan-change';

/** How long a reservation is left alone before its writer counts as stalled. */
const PATIENCE_MS = 250;

/** A reservation that this writer holds. */
export interface Reservation extends ClaimChange {
  readonly text: string;
}

function begin(shard: Shard): Plan {
  const plan = new Plan(shard.slot);
  plan.guards.push(shard.epochGuard);
  return plan;
}

async function apply(shard: Shard, plan: Plan): Promise<boolean> {
  return (await shard.committer.apply(plan)).refusals.length === 0;
}

/** Replaces a claim's text, if it is still `from`. Null is no claim. */
function swap(claim: Claim, from: string | null, to: string | null, anyEpoch = false) {
  const { shard, cell, layout } = claim;
  const plan = (anyEpoch ? new Plan(shard.slot) : begin(shard)).expectCell(cell, from);
  // Deleting a record needs it, also on a full Redis.
  if (from !== null) return apply(shard, overwrite(plan, cell, to));
  expectBucketRoom(plan, layout.schema, cell);
  if (to !== null) plan.run(fillCell(cell, to));
  return apply(shard, plan);
}

async function inspect({ layout, index, value }: Claim, owner: string) {
  const [stored] = await layout.load([owner]);
  return { stored, bears: stored !== null && index.claims(stored.row).includes(value) };
}

/** Whether a reservation is still there after a while. */
async function outlasts(claim: Claim, holder: Holder): Promise<boolean> {
  const end = monotonicNow() + PATIENCE_MS;
  for (let pause = 1; monotonicNow() < end; pause = Math.min(pause * 2, 32)) {
    await sleep(pause);
    if ((await claim.read())?.text !== holder.text) return false;
  }
  return true;
}

/**
 * Deals with a claim that is in a write's way. It throws if another record rightly holds it, and
 * otherwise leaves it as its owner's record says it should be.
 */
export async function resolveClaim({ claim, taker, releaser }: ClaimChange): Promise<void> {
  const { layout, index, cell, shard } = claim;
  const holder = await claim.read();
  if (!holder) return assertString(shard.reader, cell);
  const { owner, text } = holder;
  const { stored, bears } = await inspect(claim, owner);
  if (bears && taker !== undefined && owner !== releaser) {
    if (owner === taker) throwStaleRecord(); // it was read without this value
    throw new UniqueViolationError(
      layout.schema.name,
      declaredName(index.name),
      layout.idValue(owner),
    );
  }
  const home = layout.shardOf(owner);
  const unchanged = begin(home);
  const record = home.keys.record(owner);
  expectRecord(unchanged, layout, record, stored, () =>
    layout.records.assertOurs(home.reader, record),
  );
  if (holder.reserved) {
    if (!(await outlasts(claim, holder))) return;
    overwrite(unchanged, { key: home.keys.fence }, nextToken());
    if (await apply(home, unchanged)) await swap(claim, text, bears ? settledText(owner) : null);
  } else if (bears) {
    return;
  } else if (home === shard) {
    await apply(shard, unchanged.expectCell(cell, text).run(clearCell(cell)));
  } else {
    // The owner could take the value again at any moment, unless it is reserved for the check.
    const mine = reservedText(owner, nextToken());
    if (!(await swap(claim, text, mine))) return;
    await swap(claim, mine, (await inspect(claim, owner)).bears ? text : null);
  }
}

/** Deals with a claim that its releaser was expected to hold, and notes it if that is not so. */
async function resolveRelease(change: ClaimChange, unheld: Set<string>): Promise<void> {
  const { claim, releaser } = change;
  if ((await claim.read())?.owner === releaser) await resolveClaim(change);
  else unheld.add(cellName(claim.cell));
}

/**
 * Adds to a draft's plan the claims that it can change itself, and gives the others.
 * With `anywhere` the plan may span hashtags. `unheld` gathers, from one draft of a write to the
 * next, the values that a record has without their claim, as while their index is being built.
 */
export function planClaims(draft: Draft, anywhere: boolean, unheld?: Set<string>): ClaimChange[] {
  const { plan } = draft;
  const remote: ClaimChange[] = [];
  const fenced = new Set<Shard>();
  for (const change of draft.claims) {
    const { claim, taker, releaser } = change;
    const { cell, layout } = claim;
    if (!anywhere && claim.shard.slot !== plan.slot) {
      if (taker !== undefined && releaser !== undefined) throw handover(claim);
      remote.push(change);
      fenced.add(layout.shardOf((taker ?? releaser)!));
      continue;
    }
    draft.enter(claim.shard);
    const doubted = releaser !== undefined && unheld?.has(cellName(cell));
    const held = releaser === undefined ? null : settledText(releaser);
    const resolve = () =>
      unheld && releaser !== undefined && !doubted
        ? resolveRelease(change, unheld)
        : resolveClaim({ claim, taker });
    if (taker === undefined) {
      // One in another partition may be reserved, and its writer would then settle it again.
      if (anywhere && !doubted && claim.shard !== layout.shardOf(releaser!)) {
        plan.expectCell(cell, held, resolve);
      }
      // While its index is being built, a value may be another record's.
      plan.run({ ...clearCell(cell), when: { read: readCell(cell), equals: held } });
      continue;
    }
    const expected = doubted ? null : held;
    plan.expectCell(cell, expected, resolve);
    if (expected === null) expectBucketRoom(plan, layout.schema, cell);
    plan.run(fillCell(cell, settledText(taker)));
  }
  for (const shard of fenced) {
    const cell = { key: shard.keys.fence };
    plan.expect({ read: readCell(cell), equals: shard.fence }, async () => {
      shard.fence = (await readCells(shard.reader, [cell]))[0]?.toString() ?? null;
    });
  }
  return remote;
}

/** Reserves claims in other partitions. Undefined means that it holds none: plan again. */
export async function reserve(changes: ClaimChange[]): Promise<Reservation[] | undefined> {
  const held: Reservation[] = [];
  const blocked: ClaimChange[] = [];
  const attempts = changes.map(async (change) => {
    const { claim, taker, releaser } = change;
    const text = reservedText((taker ?? releaser)!, nextToken());
    const from = releaser === undefined ? null : settledText(releaser);
    if (await swap(claim, from, text)) held.push({ ...change, text });
    // A value that the record never had a claim on needs no release.
    else if (from === null || (await claim.read())?.owner === releaser) blocked.push(change);
  });
  const failure = (await Promise.allSettled(attempts)).find((one) => one.status === 'rejected');
  if (!failure && blocked.length === 0) return held;
  // Holding nothing while it waits, a writer is in no other's way.
  await settle(held, false);
  if (failure) throw failure.reason;
  for (const change of blocked) await resolveClaim(change);
  return undefined;
}

/** Ends reservations, once it is known whether their record was written. */
export async function settle(held: readonly Reservation[], written: boolean): Promise<void> {
  const ends = held.map(({ claim, text, taker, releaser }) => {
    const owner = written ? taker : releaser;
    return swap(claim, text, owner === undefined ? null : settledText(owner), true);
  });
  // One that is left behind is still right: the next writer to meet it settles it.
  await Promise.allSettled(ends);
}

function handover({ layout, index }: Claim): CrossSlotError {
  return new CrossSlotError(
    `A transaction moves a value of the unique index ${layout.schema.name}.${index.name} between records, and its claim is in another partition; release it in one write and take it in the next, or do without \`partitions\`.`,
  );
}
