import { CrossSlotError } from '../../common/errors';
import { locationName, readAt, removeAt, writeAt } from '../../engine/commit/location';
import type { Participant, Plan } from '../../engine/commit/plan';
import type { Partition } from '../partition';
import { ownedText, type Claim, type ClaimChange } from './claim';
import { reserveClaims, settleReservations, type Reservation } from './reservations';
import { resolveClaim } from './resolve';

/**
 * The unique values that one plan takes and releases. They are planned once all its records are in,
 * since a value may pass from one record to another.
 */
export class ClaimSet implements Participant {
  private readonly changes: ClaimChange[] = [];
  /** Only a transaction's plan can have several records, which may name one claim twice. */
  private readonly byLocation: Map<string, ClaimChange> | undefined;
  /** The values that earlier attempts found a record to have without their claim, as during a build. */
  private unclaimed: Set<string> | undefined;
  private reservations: Reservation[] | undefined;
  private backfilling = false;

  private constructor(private readonly plan: Plan) {
    if (plan.isTransaction) this.byLocation = new Map();
  }

  static of(plan: Plan): ClaimSet {
    return (plan.participant ??= new ClaimSet(plan)) as ClaimSet;
  }

  /** Has a record take or release a value. */
  add(claim: Claim, side: 'taker' | 'releaser', id: string): void {
    let change = this.byLocation?.get(locationName(claim.location));
    if (!change) {
      this.changes.push((change = { claim, taker: undefined, releaser: undefined }));
      this.byLocation?.set(locationName(claim.location), change);
    }
    if (side === 'taker' && change.taker !== undefined) throw claim.violation(change.taker, id);
    if (!claim.index.ordered) this.plan.indexEntries++;
    change[side] = id;
  }

  /** Gives a record the claim on a value that it has already, as an index build does. */
  backfill(claim: Claim, id: string): void {
    this.add(claim, 'taker', id);
    this.backfilling = true;
  }

  prepare(previous: Participant | undefined): boolean | Promise<boolean> {
    this.unclaimed = (previous as ClaimSet | undefined)?.unclaimed;
    return this.changes.some(takesUnconfirmed)
      ? this.prepareUnconfirmed()
      : this.prepareConfirmed();
  }

  finish(written: boolean): Promise<void> | undefined {
    return this.reservations && settleReservations(this.reservations, written);
  }

  /** A partition may be on a new primary, which may lack claims. */
  private async prepareUnconfirmed(): Promise<boolean> {
    for (const change of this.changes) {
      const { layout, partition, watch } = change.claim;
      if (takesUnconfirmed(change)) await watch!.confirm(layout, partition);
    }
    return this.prepareConfirmed();
  }

  private prepareConfirmed(): boolean | Promise<boolean> {
    // The check of an unbuilt index waits for a backfill, so a backfill must not wait for it.
    const unbuilt = !this.backfilling && this.changes.some(takesUnbuilt);
    return unbuilt ? this.prepareUnbuilt() : this.planAll();
  }

  /** Until an index is built, older records may hold a value that has no claim. */
  private async prepareUnbuilt(): Promise<boolean> {
    for (const { claim, taker, releaser } of this.changes.filter(takesUnbuilt)) {
      const { layout, index, value } = claim;
      await layout.owner?.assertUnheld?.(index, value, layout, taker!, releaser);
    }
    return this.planAll();
  }

  /** Adds to the plan the claims that it can change itself, and reserves the others. */
  private planAll(): boolean | Promise<boolean> {
    const { plan } = this;
    let remote: ClaimChange[] | undefined;
    for (const change of this.changes) {
      if (plan.spansHashtags || change.claim.partition.hashtag === plan.hashtag)
        this.planLocal(change);
      else (remote ??= []).push(change);
    }
    return remote ? this.reserve(remote) : true;
  }

  private planLocal(change: ClaimChange): void {
    const { plan } = this;
    const { claim, taker, releaser } = change;
    const { location, layout, partition } = claim;
    plan.expectOnce(partition.epochGuard);
    const held = releaser === undefined ? null : ownedText(releaser);
    const expectsHeld = held !== null && !this.unclaimed?.has(locationName(location));
    const onFailure = () => (expectsHeld ? this.onNotHeld(change) : resolveClaim({ claim, taker }));
    if (taker === undefined) {
      // A claim in another partition may be reserved, and its writer would then settle it again.
      if (expectsHeld && partition !== layout.partitions.of(releaser!)) {
        plan.expectValue(location, held, onFailure);
      }
      // While its index is being built, the value may be another record's.
      plan.run({ ...removeAt(location), when: { read: readAt(location), equals: held } });
      return;
    }
    claim.expectWhole(plan);
    plan.expectValue(location, expectsHeld ? held : null, onFailure);
    if (!expectsHeld) layout.format.expectSpace?.(plan, location);
    plan.run(writeAt(location, ownedText(taker)));
  }

  /** A claim was not simply its releaser's: it is reserved, or the releaser never had it. */
  private async onNotHeld(change: ClaimChange): Promise<void> {
    const { claim, releaser } = change;
    if ((await claim.peek())?.owner === releaser) await resolveClaim(change);
    else (this.unclaimed ??= new Set()).add(locationName(claim.location));
  }

  private async reserve(remote: ClaimChange[]): Promise<boolean> {
    const homes = remote.map(({ claim, taker, releaser }) => {
      if (taker !== undefined && releaser !== undefined) throw handoverError(claim);
      return claim.layout.partitions.of((taker ?? releaser)!);
    });
    for (const home of new Set(homes)) expectFence(this.plan, home);
    this.reservations = await reserveClaims(remote);
    return this.reservations !== undefined;
  }
}

function takesUnconfirmed({ claim, taker }: ClaimChange): boolean {
  return taker !== undefined && claim.watch?.isCurrent(claim.partition) === false;
}

function takesUnbuilt({ claim, taker }: ClaimChange): boolean {
  return taker !== undefined && claim.index.state !== 'ready';
}

/** Whoever takes over a stalled writer's reservation changes the fence, which stops that writer. */
function expectFence(plan: Plan, partition: Partition): void {
  const location = { key: partition.keys.fence };
  plan.expect({ read: readAt(location), equals: partition.fence }, async () => {
    partition.fence = (await partition.reader.values([location]))[0]?.toString() ?? null;
  });
}

function handoverError({ layout, index }: Claim): CrossSlotError {
  return new CrossSlotError(
    `A transaction moves a value of the unique index ${layout.schema.name}.${index.name} between records, and its claim is in another partition; release it in one write and take it in the next, or do without \`partitions\`.`,
  );
}
