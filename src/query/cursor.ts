import { createHash } from 'node:crypto';
import { ValidationError } from '../common/errors';
import { ownId, scopedId, tenantOfId } from '../engine/keys/scoped-id';
import { canonicalQuery } from './memo';
import type { ParsedQuery } from './parse';
import type { ResultPosition } from './plan';

const CHECK_BYTES = 9;

/** Binds a cursor to its entity, filter and order, so that another query refuses it. */
function checksum(entity: string, { branches, order }: ParsedQuery, payload: Buffer): Buffer {
  const text = JSON.stringify([entity, ...canonicalQuery(branches, order)]);
  const hash = createHash('sha256').update(text);
  return hash.update(payload).digest().subarray(0, CHECK_BYTES);
}

/** What a cursor belongs to, besides its query. */
export interface CursorOwner {
  /** The entity's name, for messages. */
  readonly entity: string;
  /** Only a cursor of the same kind is taken. */
  readonly kind: 'shared' | 'scoped' | 'across';
}

function encode({ entity, kind }: CursorOwner, query: ParsedQuery, text: string): string {
  const payload = Buffer.from(text);
  const check = checksum(kind === 'shared' ? entity : `${entity} ${kind}`, query, payload);
  return Buffer.concat([check, payload]).toString('base64url');
}

export function encodeCursor(owner: CursorOwner, query: ParsedQuery, position: ResultPosition) {
  const { branch, index, key, tenant } = position;
  const place = tenant === undefined ? key : scopedId(tenant, key);
  return encode(owner, query, `${branch} ${index} ${place}`);
}

/** The position in a cursor. The caller checks its tenant. */
export function decodeCursor(
  owner: CursorOwner,
  query: ParsedQuery,
  cursor: unknown,
): ResultPosition {
  const payload = typeof cursor === 'string' ? Buffer.from(cursor, 'base64url') : Buffer.alloc(0);
  const text = payload.toString('utf8', CHECK_BYTES);
  const [, branch, index, key] = /^(0|[1-9]\d*) (\S*) (.+)$/s.exec(text) ?? [];
  const searches = query.order ? 1 : query.branches.length;
  if (Number(branch) < searches && encode(owner, query, text) === cursor) {
    const position = { branch: Number(branch), index, key };
    if (owner.kind === 'shared') return position;
    return { ...position, key: ownId(key), tenant: tenantOfId(key) };
  }
  const { entity } = owner;
  throw new ValidationError(
    `The cursor is damaged or belongs to another query on ${entity}; pass the one that findPage gave, with the same where, search and orderBy.`,
    { entity, value: cursor },
  );
}
