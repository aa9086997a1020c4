/** Compares records with the claims on their unique values, in both directions. */
import { UniqueViolationError } from '../../common/errors';
import { backoff } from '../../common/retry';
import type { Predicate } from '../../engine/commit/call';
import { locationName, readAt, removeAt } from '../../engine/commit/location';
import { Claim, type ClaimState } from '../../records/claims/claim';
import { resolveClaim } from '../../records/claims/resolve';
import { notedEntries } from '../../records/expiry/note';
import { WALK_STEP } from '../../records/ids/id-walk';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import { recordUnchanged } from '../../records/write/record-guard';
import type { Stored } from '../../schema/codec/types';
import { backfill, commitIf } from './backfill';
import type { Inspection, Suspicion } from './inspection';
import type { Loaded } from './members';
import { DAMAGED, holds, loadEach, orDamaged, readNote, typeOf, type Damaged } from './probe';

/** How often a claim must be seen without its record, when the two cannot be read together. */
const SIGHTINGS = 12;

/** Who holds each claim. A key of another type reads as no holder. */
async function readHolders(claims: readonly Claim[]): Promise<(ClaimState | undefined)[]> {
  const holders: (ClaimState | undefined | Damaged)[] = [];
  for (let start = 0; start < claims.length; start += WALK_STEP) {
    const some = claims.slice(start, start + WALK_STEP);
    holders.push(...(await Promise.all(some.map((claim) => orDamaged(claim.read())))));
  }
  return holders.map((holder) => (holder === DAMAGED ? undefined : holder));
}

function stillIs(layout: Layout, id: string, stored: Stored | null): Promise<boolean> {
  return holds(layout.partitions.of(id), [recordUnchanged(layout, id, stored)]);
}

/** The suspicion that a key which should hold claims has another type. */
export async function suspectClaimKey<T>(
  { schema }: Layout,
  partition: Partition,
  index: string,
  key: string,
  item: T,
): Promise<Suspicion<T>[]> {
  const type = await typeOf(partition, key);
  if (type === 'none' || type === (schema.buckets ? 'hash' : 'string')) return [];
  const same = { read: { name: 'TYPE', key }, equals: type };
  const mend = () => commitIf(partition, [same], (plan) => plan.run(removeAt({ key })));
  return [{ item, sighting: { kind: 'wrong-type', index, key }, mend }];
}

function suspectClaimType<T>({ layout, partition, index, location }: Claim, item: T) {
  return suspectClaimKey(layout, partition, index.name, location.key, item);
}

async function suspectUnclaimed(
  { id, stored }: Loaded,
  claim: Claim,
  holder: ClaimState | undefined,
): Promise<Suspicion<string>[]> {
  const { layout, index, value, location } = claim;
  const place = { index: index.name, id, key: location.key };
  // Stamps are never reused, so the record bore the value all the while that the claim was read.
  const confirm = () => stillIs(layout, id, stored);
  const mend = () => backfill(layout, id, stored, [index.name]);
  if (!holder) {
    const mistyped = await suspectClaimType(claim, id);
    if (mistyped.length > 0) return mistyped;
    return [{ item: id, sighting: { kind: 'missing-claim', ...place }, confirm, mend }];
  }
  const [rival] = await loadEach(layout, [holder.owner]);
  const shared = rival && rival !== DAMAGED && index.claims(rival.row).includes(value);
  if (shared) {
    const sighting = { kind: 'duplicate-value', ...place, ownerId: holder.owner } as const;
    return [{ item: id, sighting, confirm }];
  }
  const sighting = { kind: 'wrong-claim', ...place } as const;
  return [{ item: id, sighting, confirm, mend: rival === DAMAGED ? undefined : mend }];
}

/** The unique values of some records that are not claimed for them. */
export async function suspectMissingClaims(
  inspection: Inspection,
  records: readonly Loaded[],
): Promise<Suspicion<string>[]> {
  const { layout } = inspection;
  const indexes = layout.indexes.filter((index) => index.unique && index.state === 'ready');
  const wanted = indexes.flatMap((index) =>
    records.flatMap((record) =>
      index
        .claims(record.stored.row)
        .map((value) => ({ record, claim: new Claim(layout, index, value) })),
    ),
  );
  for (const { claim } of wanted) inspection.claims.wanted.add(locationName(claim.location));
  const holders = await readHolders(wanted.map(({ claim }) => claim));
  const suspects = wanted.flatMap(({ record, claim }, i) => {
    const holder = holders[i];
    return holder?.owner === record.id ? [] : suspectUnclaimed(record, claim, holder);
  });
  return (await Promise.all(suspects)).flat();
}

async function release(claim: Claim): Promise<void> {
  await orDamaged(resolveClaim({ claim })).catch((error) => {
    if (!(error instanceof UniqueViolationError)) throw error;
  });
}

async function suspectOrphan(
  claim: Claim,
  { owner, text }: ClaimState,
  stored: Stored | null,
): Promise<Suspicion<Claim>[]> {
  const { layout, index, location, partition, value } = claim;
  const home = layout.partitions.of(owner);
  const tests: Predicate[] = [recordUnchanged(layout, owner, stored)];
  if (!stored) {
    const { note, unchanged: sameNote } = await readNote(home, owner);
    if (note && note !== DAMAGED && notedEntries(note, index, '').claims.includes(value)) return [];
    tests.push(sameNote);
  }
  const held = { read: readAt(location), equals: text };
  const confirm = async () => {
    if (home === partition) return holds(partition, [held, ...tests]);
    // A stamp shows that nothing happened between two reads. Absence does not, so it takes many.
    for (let sighting = 0; sighting < (stored ? 1 : SIGHTINGS); sighting++) {
      if (sighting > 0) await backoff(2);
      if (!(await holds(partition, [held])) || !(await holds(home, tests))) return false;
    }
    return true;
  };
  const sighting = {
    kind: 'orphan-claim',
    index: index.name,
    id: owner,
    key: location.key,
  } as const;
  return [{ item: claim, sighting, confirm, mend: () => release(claim) }];
}

/** Looks for claims that no record bears out. A repair also settles what dead writers reserved. */
export function checkClaims(inspection: Inspection, all: Claim[]): Promise<void> {
  const { layout, repair } = inspection;
  const fields = new Set(all.flatMap(({ index }) => index.paths.map((path) => path.positions[0])));
  return inspection.examine(all, async (claims) => {
    const holders = await readHolders(claims);
    const owners = [...new Set(holders.flatMap((holder) => holder?.owner ?? []))];
    const loaded = await loadEach(layout, owners, [...fields]);
    const records = new Map(owners.map((owner, i) => [owner, loaded[i]]));
    const suspects = claims.flatMap((claim, i) => {
      const holder = holders[i];
      if (!holder) return suspectClaimType(claim, claim);
      if (holder.reserved) return repair ? release(claim).then(() => []) : [];
      const stored = records.get(holder.owner) ?? null;
      if (stored === DAMAGED || (stored && claim.index.claims(stored.row).includes(claim.value)))
        return [];
      return suspectOrphan(claim, holder, stored);
    });
    return (await Promise.all(suspects)).flat();
  });
}
