import { LimitError } from '../../common/errors';
import type { Policy } from '../../common/policy';
import { exceedsBytes } from '../../common/values';
import { foldsField } from '../../schema/build/indexes';
import type { Row, Stored } from '../../schema/codec/types';
import { partitionKeyOf } from '../../schema/partition-key';
import { lacksArray, resolvePath, valueAt, valuesAt, type FieldPath } from '../../schema/paths';
import type { EntitySchema, IndexSchema } from '../../schema/types';
import { EMPTY_PART, END, lastPart, NULL_PART, partOf, tenantLast } from '../member';
import { NONE, RANGE_PATH, type AccessPath, type IndexKind } from './index-kind';

/** An index on some fields. A member is their values in order-preserving text, and then the id. */
export class OrderedIndex implements IndexKind {
  readonly name: string;
  readonly state: IndexSchema['state'];
  readonly paths: readonly FieldPath[];
  readonly folded: readonly boolean[];
  readonly ordered: boolean = true;
  readonly unique: boolean = false;
  readonly scopedClaims: boolean;
  readonly many: boolean;
  readonly accessPaths: readonly AccessPath[];
  /** Whether `paths` starts with the partition key. */
  protected readonly scoped: boolean;
  /** The position in `paths` of the array field, or -1. */
  protected readonly arrayAt: number;

  constructor(
    private readonly entity: EntitySchema,
    protected readonly schema: IndexSchema,
    private readonly policy: Policy,
  ) {
    this.name = schema.name;
    this.state = schema.state;
    const spansTenants = schema.global && !schema.unique;
    const key = spansTenants ? undefined : partitionKeyOf(entity)?.name;
    const names = key === undefined ? schema.fields : [...new Set([key, ...schema.fields])];
    this.scoped = key !== undefined;
    this.scopedClaims = this.scoped && !schema.global;
    this.accessPaths = spansTenants ? [] : [RANGE_PATH];
    this.paths = names.map((name) => resolvePath(entity.fields, name, 'name')!);
    this.folded = names.map((name) => name !== key && foldsField(schema, name));
    this.arrayAt = this.paths.findIndex((path) => path.many);
    this.many = this.arrayAt >= 0;
  }

  unchanged({ row: a }: Stored, { row: b }: Stored): boolean {
    for (const path of this.paths) {
      const top = path.positions[0];
      if (a[top] !== b[top] && (path.many || valueAt(a, path) !== valueAt(b, path))) return false;
    }
    return true;
  }

  members({ row }: Stored, idPart: string): readonly string[] {
    const { paths, arrayAt, folded } = this;
    let before = '';
    let after = '';
    for (let i = 0; i < paths.length; i++) {
      if (i === arrayAt) continue;
      const part = partOf(paths[i].type, valueAt(row, paths[i]), folded[i]) + END;
      if (i < arrayAt) before += part;
      else after += part;
    }
    after += this.scoped ? lastPart(idPart) : this.schema.global ? tenantLast(idPart) : idPart;
    if (arrayAt < 0) return [after];
    const path = paths[arrayAt];
    const parts = new Set(
      this.elements(row).map((value) => partOf(path.type, value, folded[arrayAt])),
    );
    if (lacksArray(row, path)) parts.add(NULL_PART);
    // An empty array still needs a member, so that a query on the preceding fields finds the record.
    else if (parts.size === 0 && arrayAt > Number(this.scoped)) parts.add(EMPTY_PART);
    return Array.from(parts, (part) => before + part + END + after);
  }

  // eslint-disable-next-line @typescript-eslint/no-unused-vars
  claims(_row: Row): readonly string[] {
    return NONE;
  }

  checkLimit(row: Row): void {
    for (const path of this.paths) {
      if (!path.many) this.checkValue(path, valueAt(row, path));
      else for (const value of this.elements(row)) this.checkValue(path, value);
    }
  }

  private checkValue(path: FieldPath, value: unknown): void {
    const limit = this.policy.maxKeyBytes;
    if (typeof value !== 'string' && !Buffer.isBuffer(value)) return;
    if (!exceedsBytes(value, limit)) return;
    throw new LimitError(
      `${this.entity.name}.${path.property} is indexed and holds a value over ${limit} bytes; shorten it or raise policy.maxKeyBytes.`,
    );
  }

  protected elements(row: Row): unknown[] {
    return valuesAt(row, this.paths[this.arrayAt]);
  }
}
