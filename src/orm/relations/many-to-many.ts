/** Reads the far side of a `@ManyToMany`: first the join records, then the records that they name. */
import { matches } from '../../query/condition';
import type { Found } from '../../query/finder';
import { comparator, sortKey } from '../../query/order';
import { parseQuery, QUERY_OPTIONS } from '../../query/parse';
import type { Session } from '../session/session';
import { loadChildren, loadParents, type Groups } from './include';
import { linksOf, type Inclusion, type RelatedQuery } from './inclusion';

/** Gives the function that filters and sorts a list of positions in `found`. */
function arranger(targets: Session, { layout, records }: Found, query: RelatedQuery) {
  const schema = targets.finder.querySchema(layout);
  const { branches, order } = parseQuery(
    schema,
    { ...query, withDeleted: targets.showsDeleted },
    QUERY_OPTIONS,
  );
  const kept = records.map((one) => one && branches.some((any) => matches(schema, any, one.row)));
  const filter = (list: number[]) => list.filter((at) => kept[at]);
  if (!order) return filter;
  const keys = records.map((stored, at) => (kept[at] ? sortKey(order, stored!.row) : ''));
  const compare = comparator(order);
  return (list: number[]) => filter(list).sort((a, b) => compare(keys[a], keys[b]));
}

/**
 * The records that are linked to some owners, each once, in the order of the join records' ids. A
 * link may lead to no record, so an owner that is short of its limit comes in a later group.
 */
export async function* loadLinked(
  joins: Session,
  { relation, query, select, include }: Inclusion,
  ownerIds: readonly string[],
): AsyncGenerator<Groups> {
  const onward = relation.onward!;
  const targets = joins.peer(onward.parent);
  // No index of the join entity knows the far side's fields, so these need all of an owner's links.
  const compares = query.where !== undefined || query.orderBy !== undefined;
  const { limit = Infinity } = query;
  let linkLimit = compares ? undefined : query.limit;

  for (let pending = ownerIds; pending.length > 0; linkLimit &&= linkLimit * 4) {
    const links = await loadChildren(joins, relation.reference, pending, {
      query: { limit: linkLimit },
      links: onward.parent.model?.cache ? undefined : [onward],
    });
    const targetIds = links.found.records.map((stored) => onward.parentOf(stored!.row));
    const ids = [...new Set(targetIds)].filter((id) => id !== undefined);
    const prefetch = links.found.prefetch?.parentsOf(onward);
    const read = compares ? undefined : select;
    const loaded = await loadParents(targets, ids, prefetch, read, linksOf(include));

    const positions = new Map<string | undefined, number>(ids.map((id, at) => [id, at]));
    const arrange = arranger(targets, loaded, query);
    const lists = new Map<string, number[]>();
    for (const [owner, own] of links.lists) {
      const list = arrange([...new Set(own.flatMap((at) => positions.get(targetIds[at]) ?? []))]);
      if (list.length >= limit || own.length !== linkLimit) lists.set(owner, list.slice(0, limit));
    }
    const shown = new Set([...lists.values()].flat());
    const records = loaded.records.map((stored, at) => (shown.has(at) ? stored : null));
    yield { found: { ...loaded, records, select }, lists };
    pending = pending.filter((owner) => !lists.has(owner));
  }
}
