/** The part of a query's result that `find` or `findPage` asks for, and the cursor of the next page. */
import { ScopeError, ValidationError } from '../common/errors';
import type { RecordSet } from '../records/record-set';
import { decodeCursor, encodeCursor, type CursorOwner } from './cursor';
import type { ParsedQuery } from './parse';
import type { ResultPosition, ResultSlice } from './plan';

function cursorOwner({ layout, tenant }: RecordSet): CursorOwner {
  const kind = !layout.tenantType ? 'shared' : tenant === undefined ? 'across' : 'scoped';
  return { entity: layout.schema.name, kind };
}

export function findSlice({ offset, limit }: ParsedQuery, maxLimit = Infinity): ResultSlice {
  if (limit === 0) return { offset: 0, limit, readAhead: 0, resumable: false };
  return { offset, limit: Math.min(limit, maxLimit), readAhead: 0, resumable: false };
}

/** Asks for one match more than the page holds, to learn whether another page follows. */
export function pageSlice(set: RecordSet, query: ParsedQuery, cursor: unknown): ResultSlice {
  const { offset, limit } = query;
  const owner = cursorOwner(set);
  const { entity } = owner;
  if (limit === 0 || limit === Infinity) {
    throw new ValidationError(`findPage on ${entity} needs a limit of 1 or more.`, { entity });
  }
  const after =
    cursor === null || cursor === undefined ? undefined : decodeCursor(owner, query, cursor);
  if (after && owner.kind === 'scoped' && after.tenant !== set.tenant) {
    const message = `The cursor belongs to another tenant's query on ${entity}; start from the first page.`;
    throw new ScopeError(message, { entity, value: cursor });
  }
  return { after, offset: after ? 0 : offset, limit: limit + 1, readAhead: 0, resumable: true };
}

export function cursorOf(input: unknown): unknown {
  return (input as { cursor?: unknown }).cursor;
}

/** The cursor of the page that follows a match. Across tenants the match names its own tenant. */
export function cursorAfter(set: RecordSet, query: ParsedQuery, last: ResultPosition): string {
  return encodeCursor(cursorOwner(set), query, { tenant: set.tenant, ...last });
}
