import type { Row } from '../../schema/codec/types';
import { LimitError } from '../../common/errors';
import { escapeLevel } from '../../engine/keys/escape';
import type { Policy } from '../../common/policy';
import { resolvePath, valueAt, valuesAt, type FieldPath } from '../../schema/paths';
import type { EntitySchema, FieldType, IndexSchema } from '../../schema/types';
import { EMPTY_PART, END, NULL_PART, fold, partOf } from '../member';

/** The ordered index of all of an entity's ids. */
export const ID_INDEX = 'id';

const NONE: readonly string[] = [];

/** Whether an index compares the text of a field, given by its dotted stored name, without case. */
export function foldsField({ caseInsensitive }: IndexSchema, field: string): boolean {
  return typeof caseInsensitive === 'boolean' ? caseInsensitive : caseInsensitive.includes(field);
}

/** One value as a level of a unique claim's key. */
export function claimLevel(type: FieldType, value: unknown, folded: boolean): string {
  if (typeof value === 'string') return escapeLevel(folded ? fold(value) : value);
  if (type.kind === 'date') return escapeLevel(new Date(value as number).toISOString());
  return type.kind === 'bytes' ? (value as Buffer).toString('hex') : String(value);
}

/** Whether the array at a path, or one that the path passes through, is null or unset. */
export function lacksArray(row: Row, path: FieldPath, fields: EntitySchema['fields']): boolean {
  let value: unknown = row;
  let level = fields;
  for (const position of path.positions) {
    const { type } = level[position];
    value = (value as Row)[position];
    if (value === undefined || value === null) return true;
    if (type.kind !== 'object') return false;
    level = type.fields;
  }
  return false;
}

/** Works out what one index holds for a row. */
export class IndexCodec {
  readonly name: string;
  readonly paths: readonly FieldPath[];
  /** For each of `paths`, whether its text is folded. */
  readonly folded: readonly boolean[];
  /** Which of `paths` has many values, or -1. */
  private readonly manyAt: number;

  constructor(
    private readonly entity: EntitySchema,
    readonly schema: IndexSchema,
    private readonly policy: Policy,
  ) {
    this.name = schema.name;
    this.paths = schema.fields.map((name) => resolvePath(entity.fields, name, 'name')!);
    this.folded = schema.fields.map((name) => foldsField(schema, name));
    this.manyAt = this.paths.findIndex((path) => path.many);
  }

  /** Whether a record can have more entries than one. */
  get many(): boolean {
    return this.manyAt >= 0;
  }

  /** Whether two rows are sure to have the same entries. */
  unchanged(a: Row, b: Row): boolean {
    for (const path of this.paths) {
      const top = path.positions[0];
      if (a[top] !== b[top] && (path.many || valueAt(a, path) !== valueAt(b, path))) return false;
    }
    return true;
  }

  /** The distinct members of the ordered index. */
  members(row: Row, idPart: string): readonly string[] {
    if (!this.schema.ordered) return NONE;
    const { paths, manyAt, folded } = this;
    let before = '';
    let after = '';
    for (let i = 0; i < paths.length; i++) {
      if (i === manyAt) continue;
      const part = partOf(paths[i].type, valueAt(row, paths[i]), folded[i]) + END;
      if (i < manyAt) before += part;
      else after += part;
    }
    after += idPart;
    if (manyAt < 0) return [after];
    const path = paths[manyAt];
    const parts = new Set(
      this.elements(row).map((value) => partOf(path.type, value, folded[manyAt])),
    );
    if (lacksArray(row, path, this.entity.fields)) parts.add(NULL_PART);
    // Only the other fields of a compound index can ask for a record whose array is empty.
    else if (parts.size === 0 && manyAt > 0) parts.add(EMPTY_PART);
    return Array.from(parts, (part) => before + part + END + after);
  }

  /** The distinct unique values, as levels of a key. A value with a null in it claims nothing. */
  claims(row: Row): readonly string[] {
    if (!this.schema.unique) return NONE;
    const { paths, manyAt, folded } = this;
    const levels: string[] = [];
    for (let i = 0; i < paths.length; i++) {
      const path = paths[i];
      const value = path.many ? '' : valueAt(row, path);
      if (value === undefined || value === null) return NONE;
      levels.push(claimLevel(path.type, value, folded[i]));
    }
    if (manyAt < 0) return levels.length === 1 ? levels : [levels.join(':')];
    const { type } = paths[manyAt];
    const claims = this.elements(row).map((value) =>
      levels.with(manyAt, claimLevel(type, value, folded[manyAt])).join(':'),
    );
    return [...new Set(claims)];
  }

  /** Refuses a row with an indexed value that is too long. */
  checkLimit(row: Row): void {
    for (const path of this.paths) {
      if (!path.many) this.checkValue(path, valueAt(row, path));
      else for (const value of this.elements(row)) this.checkValue(path, value);
    }
  }

  private checkValue(path: FieldPath, value: unknown): void {
    const limit = this.policy.maxKeyBytes;
    if (typeof value !== 'string' && !Buffer.isBuffer(value)) return;
    if (value.length * 3 <= limit || Buffer.byteLength(value) <= limit) return;
    throw new LimitError(
      `${this.entity.name}.${path.property} is indexed and holds a value over ${limit} bytes; shorten it or raise policy.maxKeyBytes.`,
    );
  }

  private elements(row: Row): unknown[] {
    return valuesAt(row, this.paths[this.manyAt]);
  }
}
