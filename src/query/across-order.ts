import { END, PAST_END, TOP } from '../indexes/member';
import type { Layout } from '../records/layout';
import type { RecordSet } from '../records/record-set';
import { comparator, type Order } from './order';
import type { ResultPosition } from './plan';
import { isPartitionKey, type QuerySchema } from './query-schema';
import type { ValueRange } from './ranges';

/** Sorts before every part, null's too. */
const BOTTOM = '\0';

/**
 * The order of a query across scopes. Each tenant's matches have sort keys without the tenant, which
 * comes where `orderBy` names it, or else breaks ties between equal ids.
 */
export class AcrossOrder {
  private readonly order: Order;
  private readonly tenantAt: number;
  private readonly compareKeys: (a: string, b: string) => number;

  constructor(
    private readonly layout: Layout,
    { partitionKey }: QuerySchema,
    given: Order,
  ) {
    const tieBreak = { ...partitionKey!, descending: given.at(-1)!.descending };
    this.order = given.some(isPartitionKey) ? given : [...given, tieBreak];
    this.tenantAt = this.order.findIndex(isPartitionKey);
    this.compareKeys = comparator(this.order);
  }

  /** The first `count` of some matches. */
  first<T extends ResultPosition>(matches: readonly T[], count: number): T[] {
    const keyed = matches.map((match) => ({ match, key: this.partsOf(match).join(END) }));
    keyed.sort((a, b) => this.compareKeys(a.key, b.key));
    return keyed.slice(0, count).map(({ match }) => match);
  }

  /** The values of the first column that a record must have to come no later than a position. */
  upTo(position: ResultPosition): ValueRange {
    const [part] = this.partsOf(position);
    return this.order[0].descending
      ? { min: part + END, max: TOP }
      : { min: '', max: part + PAST_END };
  }

  /** The position in one tenant's matches that corresponds to a position in those of all. */
  resume(after: ResultPosition, { tenant, prefix }: RecordSet): ResultPosition {
    const { order, tenantAt } = this;
    if (tenant === after.tenant) return after;
    const { descending } = order[tenantAt];
    const comesLater = prefix > this.layout.tenantPrefix(after.tenant!) !== descending;
    if (tenantAt === order.length - 1) {
      return comesLater ? { ...after, key: justBefore(after.key, descending) } : after;
    }
    // Of its records that tie up to the tenant, all are still to come or all have been passed.
    const edges = order
      .slice(tenantAt + 1)
      .map((one) => (one.descending === comesLater ? TOP : BOTTOM));
    return { ...after, key: [...after.key.split(END).slice(0, tenantAt), ...edges].join(END) };
  }

  private partsOf({ key, tenant }: ResultPosition): string[] {
    const part = this.layout.tenantPrefix(tenant!).slice(0, -1);
    return key.split(END).toSpliced(this.tenantAt, 0, part);
  }
}

/** A sort key that comes before this one, with no record's between them. */
function justBefore(key: string, descending: boolean): string {
  if (descending) return key + PAST_END;
  return key.slice(0, -1) + String.fromCharCode(key.charCodeAt(key.length - 1) - 1) + TOP;
}
