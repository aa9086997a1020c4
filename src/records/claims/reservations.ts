/** A claim in another partition than its record is reserved before the commit, and settled after. */
import { nextToken } from '../../engine/keys/token';
import { ownedText, reservedText, type ClaimChange } from './claim';
import { resolveClaim } from './resolve';

/** A reservation that this writer holds. */
export interface Reservation extends ClaimChange {
  readonly text: string;
}

/** Where INFO is denied, no guard keeps a reservation from being resent to a new primary. */
function isOnNewConnection({ claim, taker }: Reservation): boolean {
  return taker !== undefined && claim.watch?.isTrusted(claim.partition) === false;
}

/** Reserves all of some claims. Undefined means that it holds none of them, and the write must retry. */
export async function reserveClaims(changes: ClaimChange[]): Promise<Reservation[] | undefined> {
  const held: Reservation[] = [];
  const blocked: ClaimChange[] = [];
  const attempts = changes.map(async (change) => {
    const { claim, taker, releaser } = change;
    const text = reservedText((taker ?? releaser)!, nextToken());
    const from = releaser === undefined ? null : ownedText(releaser);
    if (await claim.swap(from, text)) held.push({ ...change, text });
    // A value that the record never had a claim on needs no release.
    else if (from === null || (await claim.peek())?.owner === releaser) blocked.push(change);
  });
  const failure = (await Promise.allSettled(attempts)).find((one) => one.status === 'rejected');
  if (!failure && blocked.length === 0 && !held.some(isOnNewConnection)) return held;
  // A writer that waits holds nothing, so that two cannot wait for each other.
  await settleReservations(held, false);
  if (failure) throw failure.reason;
  for (const change of blocked) await resolveClaim(change);
  return undefined;
}

/** Ends reservations, once it is known whether their record was written. */
export async function settleReservations(held: readonly Reservation[], written: boolean) {
  const ends = held.map(({ claim, text, taker, releaser }) => {
    const owner = written ? taker : releaser;
    return claim.swap(text, owner === undefined ? null : ownedText(owner), true);
  });
  // A reservation that is left behind does no harm: the next writer to meet it settles it.
  await Promise.allSettled(ends);
}
