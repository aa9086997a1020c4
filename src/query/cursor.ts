import { createHash } from 'node:crypto';
import { ValidationError } from '../common/errors';
import type { ParsedQuery } from './parse';
import type { Place } from './search';

const CHECK_BYTES = 9;

/** Ties a place to the entity, filter and order that it is a place in. */
function checksum(entity: string, { branches, order }: ParsedQuery, payload: Buffer): Buffer {
  const filter = branches.map((branch) =>
    branch
      .map(({ column, negated, spans }) =>
        JSON.stringify([column.path.name, negated, spans.map(({ min, max }) => [min, max])]),
      )
      .sort(),
  );
  const sorting = order?.map(({ path, descending }) => [path.name, descending]);
  const hash = createHash('sha256').update(JSON.stringify([entity, filter, sorting]));
  return hash.update(payload).digest().subarray(0, CHECK_BYTES);
}

export function encodeCursor(entity: string, query: ParsedQuery, place: Place): string {
  const payload = Buffer.from(`${place.branch} ${place.index} ${place.key}`);
  return Buffer.concat([checksum(entity, query, payload), payload]).toString('base64url');
}

export function decodeCursor(entity: string, query: ParsedQuery, cursor: unknown): Place {
  const payload = typeof cursor === 'string' ? Buffer.from(cursor, 'base64url') : Buffer.alloc(0);
  const parts = /^(\d+) (\S*) (.+)$/s.exec(payload.toString('utf8', CHECK_BYTES));
  const place = parts && { branch: Number(parts[1]), index: parts[2], key: parts[3] };
  if (place && encodeCursor(entity, query, place) === cursor) return place;
  throw new ValidationError(
    `The cursor is damaged or belongs to another query on ${entity}; pass the one that findPage gave, with the same where and orderBy.`,
    { entity, value: cursor },
  );
}
