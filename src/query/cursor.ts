import { createHash } from 'node:crypto';
import { ValidationError } from '../common/errors';
import type { ParsedQuery } from './parse';
import type { ResultPosition } from './plan';

const CHECK_BYTES = 9;

/** Binds a cursor to its entity, filter and order, so that another query refuses it. */
function checksum(entity: string, { branches, order }: ParsedQuery, payload: Buffer): Buffer {
  const filter = branches.map((branch) =>
    branch
      .map(({ column, negated, ranges }) =>
        JSON.stringify([column.path.name, negated, ranges.map(({ min, max }) => [min, max])]),
      )
      .sort(),
  );
  const sorting = order?.map(({ path, descending }) => [path.name, descending]);
  const hash = createHash('sha256').update(JSON.stringify([entity, filter, sorting]));
  return hash.update(payload).digest().subarray(0, CHECK_BYTES);
}

export function encodeCursor(entity: string, query: ParsedQuery, position: ResultPosition): string {
  const payload = Buffer.from(`${position.branch} ${position.index} ${position.key}`);
  return Buffer.concat([checksum(entity, query, payload), payload]).toString('base64url');
}

export function decodeCursor(entity: string, query: ParsedQuery, cursor: unknown): ResultPosition {
  const payload = typeof cursor === 'string' ? Buffer.from(cursor, 'base64url') : Buffer.alloc(0);
  const parts = /^(\d+) (\S*) (.+)$/s.exec(payload.toString('utf8', CHECK_BYTES));
  const position = parts && { branch: Number(parts[1]), index: parts[2], key: parts[3] };
  const searches = query.order ? 1 : query.branches.length;
  const inRange = position !== null && position.branch < searches;
  if (inRange && encodeCursor(entity, query, position) === cursor) return position;
  throw new ValidationError(
    `The cursor is damaged or belongs to another query on ${entity}; pass the one that findPage gave, with the same where and orderBy.`,
    { entity, value: cursor },
  );
}
