/** The decorators only record. `buildEntities` checks what they recorded. */
import type { Class } from '../types';
import type { Validator } from '../validator';
import { shareType } from './class-transformer';
import type { CompositeType } from './composite-types';
import { recorder, type MemberDecorator, type TypeDecorator } from './registry';

/** A field's type: a scalar, an enum object, `() => NestedClass`, `[type]`, a map, a set or a union. */
export type TypeSpec =
  | StringConstructor
  | NumberConstructor
  | BooleanConstructor
  | BigIntConstructor
  | DateConstructor
  | BufferConstructor
  | 'int'
  | 'decimal'
  | 'point'
  | 'json'
  | Class
  | CompositeType
  | { readonly [member: string]: string | number }
  | (() => TypeSpec)
  | readonly TypeSpec[];

export interface EntityOptions {
  /** How a record is kept: as a readable hash (the default) or as protobuf bytes. */
  storage?: 'hash' | 'protobuf';
  /** Seconds for which a new record lives. */
  ttl?: number;
  /** How many hashtags the records spread over. The default is 1, or 64 with a partition key. */
  partitions?: number;
  /** A hashtag shared with other entities. */
  group?: string;
  /** Packs records, and their unique claims, into this many hashes. */
  buckets?: number;
  /** Whether index pages favour memory (`'compact'`, the default) or the speed of counts. */
  indexes?: 'fast' | 'compact';
  /** Takes the field numbers from this message of a `.proto` file. */
  proto?: { file: string; message: string };
  /** The version of the last transform that this class expects. The default, 0, is for none. */
  schemaVersion?: number;
  /** Keeps up to `max` records in this process, for reads by id and by unique value. */
  cache?: { max: number };
  /** Checks the whole entity before each write. */
  validate?: Validator;
  /**
   * Appends an event to a stream with each write. A stream keeps `max` events, by default 5,000,
   * and up to `backlog`, by default 500,000, that a consumer group has not acknowledged.
   * With `values`, each holds its record.
   */
  events?: boolean | { max?: number; backlog?: number; values?: boolean };
}

/** Converts between a property's value and a value of its field's `type`. It gets no null. */
export interface Transformer<Value = unknown, Stored = unknown> {
  to(value: Value): Stored;
  from(stored: Stored): Value;
}

export interface FieldOptions {
  /** May be left out where emitted metadata gives it. */
  type?: TypeSpec;
  /** The field may be unset. */
  optional?: boolean;
  /** The field may be null. */
  nullable?: boolean;
  /**
   * Leaves the field out of what reads and writes return, unless `select` names it, and out of
   * events and errors. The stored schema keeps `true` until a class says `false`.
   */
  hidden?: boolean;
  /** The name in Redis. The default is the property's. */
  name?: string;
  /** The protobuf field number. */
  tag?: number;
  /** The least number, bigint, decimal or date that may be written. */
  min?: number | bigint | string | Date;
  /** The greatest number, bigint, decimal or date that may be written. */
  max?: number | bigint | string | Date;
  /** How many digits a `'decimal'` has after its point. */
  scale?: number;
  /** Keeps a value object as `type`. In an array, it converts each element. */
  // `any` lets `to` and `from` be written in place, with no types on their parameters.
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  transformer?: Transformer<any, any>;
}

export type PartitionKeyOptions = Pick<FieldOptions, 'type' | 'name' | 'tag' | 'min' | 'max'>;

export interface PrimaryKeyOptions extends PartitionKeyOptions {
  /** Makes the id when a new record has none: a version 7 UUID, or the next whole number. */
  generate?: 'uuid' | 'sequence';
}

export interface IndexOptions {
  /** No two records may hold one value. Unset and null values never clash. */
  unique?: boolean;
  /**
   * The fields whose text is compared by NFC, then lower case; `true` if the index has just one text
   * field. The original text is stored.
   */
  caseInsensitive?: boolean | readonly string[];
  /** The index's name in Redis. The default is the fields' stored names, joined by `_`. */
  name?: string;
  /** `false` keeps only a unique index's claims: it saves memory, and serves only equality. */
  ordered?: boolean;
  /** With a partition key, makes a value unique across all tenants, and not within each. */
  global?: boolean;
  /** Indexes the words of its fields, for `search`. */
  text?: boolean;
  /**
   * Only records that match are in the index, or are unique. Each field takes a value, `null`, `eq`,
   * `in`, `not`, `gt`, `gte`, `lt` or `lte`, as in a query.
   */
  where?: Readonly<Record<string, unknown>> & { OR?: never };
}

type FieldDecorator<Options> = MemberDecorator & ((options?: Options) => MemberDecorator);
type ManagedFieldOptions = Pick<FieldOptions, 'type' | 'name' | 'tag' | 'optional'>;
type DeletedAtOptions = Pick<FieldOptions, 'type' | 'name' | 'tag' | 'nullable'>;

/** Stores a class's instances under this name. */
export const Entity = recorder('Entity') as (
  name: string,
  options?: EntityOptions,
) => TypeDecorator;

/** The record's id: a string, safe integer or bigint. On several fields, the id is an object of them. */
export const PrimaryKey = recorder('PrimaryKey') as FieldDecorator<PrimaryKeyOptions>;

/** The record's tenant: a string or an integer. It picks the partition, and a scope fills it in. */
export const PartitionKey = recorder('PartitionKey') as FieldDecorator<PartitionKeyOptions>;

/** A stored property. It is required unless it is `optional` or the class gives it a default. */
export const Field = recorder('Field', shareType) as FieldDecorator<FieldOptions>;

/**
 * On a field, indexes and declares it; a string is the index's name. On a class, indexes the
 * property or properties that it names.
 */
export const Index = recorder('Index', shareType) as MemberDecorator & {
  (fields: readonly string[], options?: IndexOptions): TypeDecorator;
  (nameOrField: string, options?: IndexOptions): MemberDecorator & TypeDecorator;
  (options?: IndexOptions): MemberDecorator;
};

/** A number that each write raises. Saving a stale copy is a `ConflictError`. */
export const Version = recorder('Version') as FieldDecorator<ManagedFieldOptions>;

/** The date of the record's insert. */
export const CreatedAt = recorder('CreatedAt', shareType) as FieldDecorator<ManagedFieldOptions>;

/** The date of the record's last write. */
export const UpdatedAt = recorder('UpdatedAt', shareType) as FieldDecorator<ManagedFieldOptions>;

/**
 * The date of the record's `softDelete`. A live record has it unset or, with `nullable` or a default
 * of `null`, has `null`.
 */
export const DeletedAt = recorder('DeletedAt', shareType) as FieldDecorator<DeletedAtOptions>;

/** A property that is not stored. */
export const Transient = recorder('Transient') as MemberDecorator & (() => MemberDecorator);
