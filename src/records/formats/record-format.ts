import { CorruptRecordError, LimitError } from '../../common/errors';
import { valueLimit, type Policy } from '../../common/policy';
import type { Ttl } from '../../common/ttl';
import type { Predicate } from '../../engine/commit/call';
import type { Location } from '../../engine/commit/location';
import type { Plan, SizedPredicate } from '../../engine/commit/plan';
import type { EntityKeys } from '../../engine/keys/entity-keys';
import type { Follow, RecordCommand } from '../../engine/read/follow';
import type { Reader } from '../../engine/read/reader';
import type { Row, Stored } from '../../schema/codec/types';
import type { EntitySchema } from '../../schema/types';

/** How a record that has a key of its own is read. */
export interface RecordRead extends RecordCommand {
  readonly decode: (reply: unknown) => Stored | null;
}

/** How an entity's records, and the claims on their unique values, are stored in Redis. */
export interface RecordFormat {
  /** The Redis type of the keys that hold records. */
  readonly recordKeyType: 'hash' | 'string';
  /** The Redis type of the keys that hold claims. */
  readonly claimKeyType: 'hash' | 'string';
  /** The kind of the keys that hold records. */
  readonly recordKeyKind: 'record' | 'bucket';
  /** The kind of the keys that hold claims. */
  readonly claimKeyKind: 'claim' | 'claimBucket';
  /** Whether records and claims are fields of shared hashes, named by id or by unique value. */
  readonly sharesKeys: boolean;
  /** The fields of a record's hash that the schema knows, if each record is a hash. */
  readonly hashFields?: readonly string[];
  /** Whether records can have deadlines. */
  readonly supportsTtl: boolean;
  /** Whether every `load` also checks the epoch. */
  readonly checksEpoch: boolean;
  locateRecord(keys: EntityKeys, id: string): Location;
  locateClaim(keys: EntityKeys, index: string, value: string): Location;
  /** With `positions`, it may read only those top-level fields. */
  load(
    reader: Reader,
    locations: Location[],
    positions?: readonly number[],
    follow?: readonly Follow[],
  ): Promise<(Stored | null)[]>;
  /** The read that `load` makes of each key. Undefined if records share keys. */
  recordRead(positions?: readonly number[]): RecordRead | undefined;
  /** The time that a record has left; undefined if there is none. Throws for data that is not a record. */
  remainingTtl(reader: Reader, location: Location): Promise<Ttl | undefined>;
  /** Throws if a location holds data that is not a record, and so blocks an insert. */
  assertNoForeignData(reader: Reader, location: Location): Promise<void>;
  /** Passes while the record has this stamp. */
  hasStamp(location: Location, stamp: string): SizedPredicate;
  /** They pass for any record with no deadline that is cheap to check, and for no other data. */
  isLastingRecord(location: Location): Predicate[];
  /** Guards on there being space for a new record or claim at a shared location. */
  expectSpace?(plan: Plan, location: Location): void;
  /** Adds the commands that store a row, keeping the record's deadline. */
  write(plan: Plan, location: Location, before: Row | undefined, row: Row, stamp: string): void;
  /** Whether `write` preserves a row's `unknown`: stored data for which the schema has no field. */
  preservesUnknown(unknown: unknown): boolean;
  /** Throws unless its records can have deadlines. */
  assertSupportsTtl(): void;
}

/** The base of the formats in which each record and each claim has a key of its own. */
export abstract class KeyPerRecordFormat {
  readonly claimKeyType: RecordFormat['claimKeyType'] = 'string';
  readonly recordKeyKind: RecordFormat['recordKeyKind'] = 'record';
  readonly claimKeyKind: RecordFormat['claimKeyKind'] = 'claim';
  readonly sharesKeys: boolean = false;
  readonly supportsTtl: boolean = true;
  protected readonly maxBytes: number;

  constructor(
    protected readonly schema: EntitySchema,
    private readonly policy: Policy,
  ) {
    this.maxBytes = valueLimit(policy).bytes;
  }

  locateRecord(keys: EntityKeys, id: string): Location {
    return { key: keys.record(id) };
  }

  locateClaim(keys: EntityKeys, index: string, value: string): Location {
    return { key: keys.claim(index, value) };
  }

  assertSupportsTtl(): void {}

  protected checkSize(bytes: number): void {
    if (bytes <= this.maxBytes) return;
    const { fix } = valueLimit(this.policy);
    throw new LimitError(`A record of ${this.schema.name} is over ${this.maxBytes} bytes; ${fix}.`);
  }
}

/** Decodes a record. If it is damaged, the error names its key. */
export function decodeAt<T>({ key }: Location, decode: (input: T) => Stored | null, input: T) {
  try {
    return decode(input);
  } catch (error) {
    if (error instanceof CorruptRecordError) error.key ??= key;
    throw error;
  }
}
