import { mapBounded } from '../../common/concurrency';
import { ValidationError } from '../../common/errors';
import { matches } from '../../query/filter';
import { FILTER_OPTIONS, parseQuery } from '../../query/parse';
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import type { Session } from '../session';
import type { Mutation } from '../write/mutation';
import { asSeen } from './entities';
import { perLayout } from './mutations';

/** Refuses a filter that would let a bulk change reach every record. */
export function assertNarrow(session: Session, filter: unknown): void {
  const columns = session.finder.columns(session.table.layout);
  const { entity } = columns;
  if (parseQuery(columns, filter, FILTER_OPTIONS).branches.every((one) => one.length > 0)) return;
  throw new ValidationError(
    `A bulk change on ${entity} has an empty where, which matches every record; give a filter, or call deleteAll().`,
    { entity },
  );
}

/** Changes each record that matches a filter at the moment of its own commit. Gives their number. */
export async function changeMatches(
  session: Session,
  filter: unknown,
  change: (layout: Layout) => (row: Row) => Row | null,
  traits: Pick<Mutation, 'ttl' | 'removes' | 'source'>,
): Promise<number> {
  const { finder, table } = session;
  const parsed = perLayout(table.layout, (layout) => {
    const columns = finder.columns(layout);
    return { columns, branches: parseQuery(columns, filter, FILTER_OPTIONS).branches };
  });
  const accepts = (layout: Layout, row: Row) => {
    const { columns, branches } = parsed(layout);
    return branches.some((branch) => matches(columns, branch, row));
  };
  const decide: Mutation['decide'] = (before, layout) =>
    before && accepts(layout, before.row) ? change(layout)(before.row) : undefined;
  const filtered = parsed(table.layout)
    .branches.flat()
    .map(({ column }) => column.path.positions[0]);
  /** Changed records that still match from another place, where the search may meet them again. */
  const moved = new Set<string>();
  let count = 0;
  // A search reads committed data, so it cannot tell which records of a transaction match by now.
  const pending = new Set(session.pendingIds());
  for await (const { layout, records } of finder.steps(filter, FILTER_OPTIONS)) {
    await mapBounded(records, async (stored) => {
      const id = String(stored!.row[layout.at.id]);
      if (moved.has(id) || pending.has(id)) return;
      const written = await session.mutate(id, {
        ...traits,
        decide,
        guess: asSeen(layout, stored!),
      });
      const { before, after } = written;
      if (before === after) return;
      count++;
      const shifted = after && filtered.some((at) => after.row[at] !== before!.row[at]);
      if (shifted && accepts(written.layout, after.row)) moved.add(id);
    });
  }
  await mapBounded([...pending], async (id) => {
    const { before, after } = await session.mutate(id, { ...traits, decide });
    if (before !== after) count++;
  });
  return count;
}
