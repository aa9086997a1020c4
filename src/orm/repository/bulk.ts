import { mapBounded } from '../../common/concurrency';
import { ValidationError } from '../../common/errors';
import { isWritten, matches } from '../../query/condition';
import { FILTER_OPTIONS, parseQuery } from '../../query/parse';
import type { Session } from '../session/session';
import type { DeleteMutation, PatchMutation, RowCondition } from '../write/mutation';
import { toGuess } from './entities';
import { perLayout } from './per-layout';

/** Refuses a filter that would let a bulk change reach every record. */
export function assertNarrow(session: Session, filter: unknown): void {
  const querySchema = session.finder.querySchema(session.table.layout);
  const { entity } = querySchema;
  const { branches } = parseQuery(querySchema, filter, FILTER_OPTIONS);
  if (branches.flat().some(({ test }) => test?.near?.within === Infinity)) {
    throw new ValidationError(
      `A bulk change on ${entity} has near without within, which matches at any distance; give within.`,
      { entity },
    );
  }
  if (branches.every((one) => one.some(isWritten))) return;
  throw new ValidationError(
    `A bulk change on ${entity} has an empty where, which matches every record; give a filter, or call deleteAll().`,
    { entity },
  );
}

/**
 * Changes each record that matches a filter at the moment of its own commit, and gives their number.
 * The filter alone decides whether soft-deleted records are among them.
 */
export async function changeMatches(
  session: Session,
  filter: unknown,
  mutation: PatchMutation | DeleteMutation,
): Promise<number> {
  const { finder, table } = session;
  const parsed = perLayout(table.layout, (layout) => {
    const querySchema = finder.querySchema(layout);
    return { querySchema, branches: parseQuery(querySchema, filter, FILTER_OPTIONS).branches };
  });
  const condition: RowCondition = (layout, row) => {
    const { querySchema, branches } = parsed(layout);
    return branches.some((branch) => matches(querySchema, branch, row));
  };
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
      const id = layout.idOfRow(stored!.row);
      if (moved.has(id) || pending.has(id)) return;
      const written = await session.mutate(id, {
        ...mutation,
        condition,
        withDeleted: true,
        guess: toGuess(layout, stored!),
      });
      const { before, after } = written;
      if (before === after) return;
      count++;
      const shifted = after && filtered.some((at) => after.row[at] !== before!.row[at]);
      if (shifted && condition(written.layout, after.row)) moved.add(id);
    });
  }
  await mapBounded([...pending], async (id) => {
    const { before, after } = await session.mutate(id, {
      ...mutation,
      condition,
      withDeleted: true,
    });
    if (before !== after) count++;
  });
  return count;
}
