import { Plan, cellName } from '../../engine/commit/plan';
import { UniqueViolationError } from '../../common/errors';
import type { OrderedIndex } from '../../indexes/btree/btree';
import { declaredName } from '../../indexes/stand-in';
import type { Claim } from '../claims/claim';
import type { Layout } from '../layout';
import type { Shard } from '../partition';

/** What a write does to one unique value. Both are set when it passes from record to record. */
export interface ClaimChange {
  readonly claim: Claim;
  taker?: string;
  releaser?: string;
}

/** A plan in the making, with what is settled only once all its records are in. */
export class Draft {
  readonly plan: Plan;
  readonly claims: ClaimChange[] = [];
  /** Members whose pages must be found before the plan can be made. */
  readonly unplaced: [OrderedIndex, string][] = [];
  /** Records whose leftovers stopped the plan, since an earlier one with their id expired. */
  readonly unswept: { layout: Layout; id: string }[] = [];
  /** The partitions in which it sets a deadline. */
  readonly expiring: Shard[] = [];
  /** How many index entries it changes. */
  entries = 0;
  private readonly shards: Shard[] = [];
  private readonly claimsByCell: Map<string, ClaimChange> | undefined;

  /** `several` says that it may hold more than one record. */
  constructor(slot: string, several: boolean) {
    this.plan = new Plan(slot);
    this.plan.alone = several;
    if (several) this.claimsByCell = new Map();
  }

  /** Guards on a partition's schema epoch, once. */
  enter(shard: Shard): void {
    if (this.shards.includes(shard)) return;
    this.shards.push(shard);
    this.plan.guards.push(shard.epochGuard);
  }

  /** Adds (growth 1) or removes (-1) a member of an ordered index. */
  index(index: OrderedIndex, member: string, growth: 1 | -1): void {
    this.entries++;
    this.plan.bytes += member.length;
    if (!index.change(this.plan, member, growth)) this.unplaced.push([index, member]);
  }

  /** Has a record take or release a unique value. */
  claim(claim: Claim, side: 'taker' | 'releaser', id: string): void {
    let change = this.claimsByCell?.get(cellName(claim.cell));
    if (!change) {
      this.claims.push((change = { claim, taker: undefined, releaser: undefined }));
      this.claimsByCell?.set(cellName(claim.cell), change);
    }
    if (side === 'taker' && change.taker !== undefined) {
      const { layout, index } = claim;
      throw new UniqueViolationError(
        layout.schema.name,
        declaredName(index.name),
        layout.idValue(change.taker),
      );
    }
    if (!claim.index.schema.ordered) this.entries++;
    change[side] = id;
  }
}
