/** The reads by id and by unique value of an entity that has a cache. `fresh` ones only fill it. */
import { planSingleLookup } from '../../query/access-paths';
import { matches } from '../../query/condition';
import type { Found } from '../../query/finder';
import { parseQuery, QUERY_OPTIONS } from '../../query/parse';
import { withinTenant } from '../../query/tenant-query';
import type { RecordCache } from '../../records/cache/record-cache';
import type { ParentLink } from '../../records/prefetch';
import type { Stored } from '../../schema/codec/types';
import type { Session } from './session';
import { visible } from './visible';

type Reader = Pick<Session, 'table' | 'finder' | 'showsDeleted'> & { readonly isFresh: boolean };

/** One record or null for each id. Those that miss are read whole, whatever is selected. */
export function loadCached(
  reader: Reader,
  cache: RecordCache,
  ids: readonly string[],
  select: readonly number[] | undefined,
): Promise<Found> {
  const { table, isFresh } = reader;
  const cachedUnder = table.layout;
  const cached = ids.map((id) => (isFresh ? undefined : cache.get(id)));
  if (!cached.includes(undefined)) {
    return Promise.resolve(
      visible(reader, { layout: cachedUnder, records: cached as Stored[], select }),
    );
  }
  return table.attempt(async (layout) => {
    const hits = layout === cachedUnder ? cached : [];
    const missed = ids.filter((_, at) => !hits[at]);
    const loaded = await cache.load(layout, missed);
    let next = 0;
    return visible(reader, {
      layout,
      records: ids.map((_, at) => hits[at] ?? loaded[next++]),
      select,
    });
  });
}

/** The first match of a query. Only a query for one id or one unique value uses the cache. */
export async function firstCached(
  reader: Reader,
  cache: RecordCache,
  input: unknown,
  links: readonly ParentLink[] | undefined,
): Promise<Found> {
  const { table, finder, isFresh } = reader;
  const { layout } = table;
  const [schema, set] = [finder.querySchema(layout), finder.recordSet(layout)];
  const query = withinTenant(parseQuery(schema, input, QUERY_OPTIONS), set);
  const { branches, select } = query;
  const lookup = planSingleLookup(schema, branches);
  if (!lookup || query.limit === 0 || query.offset > 0) return finder.find(input, 1, links);
  const { unique, values } = lookup;
  const filtered = (stored: Stored | null): Found => {
    const records = stored && matches(schema, branches[0], stored.row) ? [stored] : [];
    return { layout, records, select };
  };

  if (!unique) {
    const found = await loadCached(reader, cache, [set.id(values[0])], select);
    return found.layout === layout ? filtered(found.records[0]) : finder.find(input, 1);
  }
  const holder = cache.holderOf(unique, unique.scopedClaims ? set.id(values[0]) : values[0]);
  if (holder !== undefined && set.has(holder)) {
    const stored = isFresh ? undefined : cache.get(holder);
    if (stored) return filtered(stored);
    // If Redis has another answer, a later lookup must not go back to this one.
    cache.delete(holder);
  }
  const whole = select ? { ...(input as object), select: undefined } : input;
  const stored = await cache.find(layout, async () => {
    const found = await finder.find(whole, 1);
    return found.layout === layout ? (found.records[0] ?? null) : null;
  });
  return table.layout === layout ? filtered(stored) : finder.find(input, 1);
}
