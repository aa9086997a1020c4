import { unstamped } from '../../schema/codec/corrupt';
import { hashCodec } from '../../schema/codec/hash';
import { jsonCodec } from '../../schema/codec/json';
import { protobufCodec } from '../../schema/codec/protobuf';
import type { BlobCodec, HashCodec, Row, Stored } from '../../schema/codec/types';
import { fillCell, readCell, type Plan, type Test } from '../../engine/commit/plan';
import { CorruptRecordError, LimitError } from '../../common/errors';
import type { Cell } from '../../engine/keys/entity-keys';
import { MAX_ELEMENTS, STRICT_VALUE_BYTES, type Policy } from '../../common/policy';
import { NO_ARGS, ReadKind, type Reader } from '../../engine/read/reader';
import type { EntitySchema } from '../../schema/types';

/** How an entity's records lie in Redis. */
export interface RecordFormat {
  /** With `positions`, it may read only those top-level fields. */
  load(reader: Reader, cells: Cell[], positions?: readonly number[]): Promise<(Stored | null)[]>;
  /** Throws if a cell holds something that loads as no record, and yet is in a new one's way. */
  assertOurs(reader: Reader, cell: Cell): Promise<void>;
  /** Passes while the record has this stamp. */
  hasStamp(cell: Cell, stamp: string): Test;
  /** Adds the commands that store a row, keeping the record's deadline. */
  write(plan: Plan, cell: Cell, before: Row | undefined, row: Row, stamp: string): void;
}

/** The most bytes that a value can take as text, with room for its field's name. */
function sizeBound(value: unknown): number {
  if (typeof value === 'string' || Buffer.isBuffer(value)) return value.length * 6 + 256;
  if (!Array.isArray(value)) return 256;
  let size = 256;
  for (const element of value) size += sizeBound(element);
  return size;
}

function decoding<T>(cell: Cell, decode: (input: T) => Stored | null, input: T): Stored | null {
  try {
    return decode(input);
  } catch (error) {
    if (error instanceof CorruptRecordError) error.key ??= cell.key;
    throw error;
  }
}

class SizeLimit {
  readonly bytes: number;

  constructor(
    private readonly entity: string,
    private readonly policy: Policy,
  ) {
    this.bytes = Math.min(policy.maxRecordBytes, policy.strict ? STRICT_VALUE_BYTES : Infinity);
  }

  check(size: number): void {
    if (size <= this.bytes) return;
    const fix =
      this.bytes < this.policy.maxRecordBytes
        ? 'the strict policy allows no more'
        : 'shrink it or raise policy.maxRecordBytes';
    throw new LimitError(`A record of ${this.entity} is over ${this.bytes} bytes; ${fix}.`);
  }
}

class HashFormat implements RecordFormat {
  private readonly selections = new Map<string, Pick<HashCodec, 'fields' | 'decode'>>();

  constructor(
    private readonly entity: string,
    private readonly codec: HashCodec,
    private readonly limit: SizeLimit,
  ) {}

  async load(reader: Reader, cells: Cell[], positions?: readonly number[]) {
    const codec = positions ? this.selection(positions) : this.codec;
    const keys = cells.map((cell) => cell.key);
    const replies = await reader.text([
      { name: 'HMGET', keys, args: codec.fields, kind: ReadKind.record },
    ]);
    const decode = (values: unknown) => codec.decode(values as string[]);
    return replies.map((values, i) => decoding(cells[i], decode, values));
  }

  async assertOurs(reader: Reader, { key }: Cell): Promise<void> {
    const [exists, stamped] = await reader.text([
      { name: 'EXISTS', keys: [key], args: NO_ARGS, kind: ReadKind.plain },
      { name: 'HSTRLEN', keys: [key], args: [this.codec.fields[0]], kind: ReadKind.plain },
    ]);
    if (exists && !stamped) throw Object.assign(unstamped(this.entity), { key });
  }

  hasStamp({ key }: Cell, stamp: string): Test {
    return { read: readCell({ key, field: this.codec.fields[0] }), equals: stamp };
  }

  write(plan: Plan, { key }: Cell, before: Row | undefined, row: Row, stamp: string): void {
    if (sizeBound(row) > this.limit.bytes) {
      const all = this.codec.encode(row, stamp);
      this.limit.check(all.reduce((size, text) => size + Buffer.byteLength(text), 0));
    }
    const change = before && this.codec.diff(before, row, stamp);
    const set = change?.set ?? this.codec.encode(row, stamp);
    for (const text of set) plan.bytes += text.length;
    plan.runEach('HSET', key, set);
    if (change) plan.runEach('HDEL', key, change.remove);
  }

  private selection(positions: readonly number[]): Pick<HashCodec, 'fields' | 'decode'> {
    const name = positions.join();
    let selection = this.selections.get(name);
    if (!selection) {
      if (this.selections.size >= 256) this.selections.clear();
      this.selections.set(name, (selection = this.codec.only(positions)));
    }
    return selection;
  }
}

/** One value for each record: a string key, or a field of a bucket. */
class BlobFormat implements RecordFormat {
  private readonly decode = (blob: unknown) => (blob ? this.codec.decode(blob as Buffer) : null);

  constructor(
    private readonly schema: EntitySchema,
    private readonly codec: BlobCodec,
    private readonly limit: SizeLimit,
  ) {}

  async load(reader: Reader, cells: Cell[]) {
    const blobs = await readCells(reader, cells);
    return blobs.map((blob, i) => decoding(cells[i], this.decode, blob));
  }

  assertOurs(reader: Reader, cell: Cell): Promise<void> {
    return assertString(reader, cell);
  }

  hasStamp(cell: Cell, stamp: string): Test {
    const offset = this.codec.stampOffset;
    if (cell.field !== undefined) return { read: readCell(cell), equals: stamp, offset };
    const args = [String(offset), String(offset + stamp.length - 1)];
    return { read: { name: 'GETRANGE', key: cell.key, args }, equals: stamp };
  }

  write(plan: Plan, cell: Cell, before: Row | undefined, row: Row, stamp: string): void {
    const blob = this.codec.encode(row, stamp);
    this.limit.check(blob.length);
    plan.bytes += blob.length;
    if (!before) expectBucketRoom(plan, this.schema, cell);
    if (before && cell.field === undefined) {
      plan.run({ name: 'SET', key: cell.key, args: [blob, 'KEEPTTL'] });
    } else plan.run(fillCell(cell, blob));
  }
}

/** The values of cells that are all keys, or all fields. */
export function readCells(reader: Reader, cells: readonly Cell[]): Promise<(Buffer | null)[]> {
  if (cells[0]?.field === undefined) return reader.strings(cells.map((cell) => cell.key));
  return reader.binary(
    cells.map(({ key, field }) => ({
      name: 'HGET',
      keys: [key],
      args: [field!],
      kind: ReadKind.plain,
    })),
  ) as Promise<(Buffer | null)[]>;
}

/** Throws for a key of another type, which `readCells` takes for an absent one. */
export async function assertString(reader: Reader, { key, field }: Cell): Promise<void> {
  if (field !== undefined) return;
  await reader.text([{ name: 'STRLEN', keys: [key], args: NO_ARGS, kind: ReadKind.plain }]);
}

/** Guards a cell that is about to be filled, if it is in a bucket, on room there. */
export function expectBucketRoom(plan: Plan, schema: EntitySchema, { key, field }: Cell): void {
  if (field === undefined) return;
  const remedy = () => {
    throw new LimitError(
      `A bucket of ${schema.name} would pass ${MAX_ELEMENTS} elements; raise \`buckets\` in @Entity (it is ${schema.buckets}), open the store with \`migrating: true\` and run store.migrate().`,
    );
  };
  plan.guards.push({ kind: 'room', container: { key, sizer: 'HLEN', min: 0 }, growth: 1, remedy });
}

export function recordFormat(schema: EntitySchema, policy: Policy): RecordFormat {
  const limit = new SizeLimit(schema.name, policy);
  if (schema.storage === 'protobuf') return new BlobFormat(schema, protobufCodec(schema), limit);
  if (schema.buckets) return new BlobFormat(schema, jsonCodec(schema), limit);
  return new HashFormat(schema.name, hashCodec(schema), limit);
}
