export {
  ConflictError,
  ConnectionError,
  CorruptRecordError,
  CrossSlotError,
  DuplicateKeyError,
  InsertManyError,
  KeywrightError,
  LimitError,
  NotFoundError,
  SchemaError,
  UnindexedQueryError,
  UniqueViolationError,
  UnknownOutcomeError,
  ValidationError,
} from './errors';
export { UNSET } from './mapping/patch';
export type { Policy, PolicyOptions } from './policy';
export type {
  Explanation,
  Filter,
  Operators,
  OrderBy,
  Page,
  PageQuery,
  Query,
  Selected,
  Where,
} from './query/types';
export type { RedisClient, RedisTarget } from './redis/connect';
export type { WriteOptions } from './repository/deadline';
export { RecordRepository } from './repository/record-repository';
export type { FindByIdOptions, LoadOptions } from './repository/record-repository';
export { Repository, type BulkFilter } from './repository/repository';
export {
  CreatedAt,
  Entity,
  Field,
  Index,
  PrimaryKey,
  Transient,
  UpdatedAt,
  Version,
} from './schema/decorators';
export type {
  EntityOptions,
  FieldOptions,
  IndexOptions,
  PrimaryKeyOptions,
  TypeSpec,
} from './schema/decorators';
export type { Defaulted, Identifier, IdOf, InsertData, Patch } from './schema/markers';
export type { Class, Id } from './schema/types';
export { Store, type StoreOptions } from './store/store';
export type { Transaction } from './transaction/transaction';
