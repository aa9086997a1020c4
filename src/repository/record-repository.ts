import { NotFoundError, ValidationError } from '../errors';
import { checkOptions, parseSelect } from '../query/parse';
import type { Filter, NumericPath, Query, Selected } from '../query/types';
import type { DataKey, IdOf, InsertData, Patch, ValueAt } from '../schema/markers';
import type { Written } from '../write/mutation';
import { findOrInsert, insert, insertMany, upsert } from './creation';
import { lifetimeOption, startingLifetime, toLifetime, type WriteOptions } from './deadline';
import { toEntities, toEntity } from './entities';
import { DELETION, editing, extending, perLayout, stepping } from './mutations';
import { originOf } from './origin';
import { absorb, inTurn, saveLoaded } from './save';
import type { Session } from './session';

/** The options of `findByIds`. */
export interface LoadOptions<T, Field extends DataKey<T> = never> {
  /** The top-level fields to read. The id always comes with them. */
  select?: readonly Field[];
}

/** The options of `findById`. */
export interface FindByIdOptions<T, Field extends DataKey<T> = never> extends LoadOptions<
  T,
  Field
> {
  /** Sets the record's deadline to this many seconds from now. */
  touch?: number;
}

type Amount<T, P extends string> = NonNullable<ValueAt<T, P>> extends bigint ? bigint : number;

/** All that can be done to records by their ids or unique values, in a transaction too. */
export class RecordRepository<T extends object> {
  /** @internal */
  protected readonly session: Session;

  /** A subclass passes on the repository that it extends. */
  constructor(source: RecordRepository<T>);
  /** @internal */
  constructor(source: Session);
  constructor(source: RecordRepository<T> | Session) {
    this.session = source instanceof RecordRepository ? source.session : source;
  }

  /** Stores a new record. */
  insert(data: InsertData<T>, options?: WriteOptions): Promise<T> {
    const { session } = this;
    return this.written(() => insert(session, data, startingLifetime(session.table, options)));
  }

  /** Stores new records, each atomically. If any fails, an `InsertManyError` has every outcome. */
  insertMany(rows: readonly InsertData<T>[], options?: WriteOptions): Promise<T[]> {
    const { session } = this;
    return session.gate.run(() =>
      insertMany(session, rows, startingLifetime(session.table, options)),
    );
  }

  /** Finds a record by a unique value, or else inserts `data` with that value. */
  findOrInsert(
    query: Required<Pick<Filter<T>, 'where'>>,
    data: Partial<InsertData<T>>,
    options?: WriteOptions,
  ): Promise<{ entity: T; created: boolean }> {
    const { session } = this;
    return session.gate.run(() =>
      findOrInsert(session, query, data, startingLifetime(session.table, options)),
    );
  }

  /** Inserts a record, or replaces every declared field of the one with its id but `@CreatedAt`. */
  upsert(data: InsertData<T>, options?: WriteOptions): Promise<T> {
    const { session } = this;
    return this.written(() => upsert(session, data, startingLifetime(session.table, options)));
  }

  /** Writes the changed fields of a loaded entity, or inserts a new instance. Returns that object. */
  save<E extends Partial<T>>(entity: E, options?: WriteOptions): Promise<E> {
    const { session } = this;
    const { table } = session;
    return session.gate.run(async () => {
      const target = table.model?.target;
      if (!(
        typeof entity === 'object' &&
        entity &&
        (originOf(entity) || (target && entity instanceof target))
      )) {
        const { name } = table.declared;
        throw new ValidationError(
          `save on ${name} takes an entity that this store returned, or a new instance of its class; use insert, upsert or update for a plain object.`,
          { entity: name },
        );
      }
      await inTurn(entity, async () => {
        const origin = originOf(entity);
        if (origin) return saveLoaded(session, entity, origin, lifetimeOption(table, options));
        const written = await insert(session, entity, startingLifetime(table, options));
        const { layout, after } = written;
        absorb(session, entity, written, { layout, base: after!.row, select: undefined });
      });
      return entity;
    });
  }

  /** Applies a patch, or a function that changes the entity and runs again on a conflict. */
  update(
    id: IdOf<T>,
    change: Patch<T> | ((entity: T) => unknown),
    options?: WriteOptions,
  ): Promise<T> {
    const { session } = this;
    return this.written(() => {
      const { layout } = session.table;
      const text = layout.idText(id);
      const ttl = lifetimeOption(session.table, options);
      if (typeof change === 'function') return session.mutate(text, editing(text, change, ttl));
      const patch = perLayout(layout, ({ mapper }) => mapper.patch(change));
      return session.mutate(text, stepping(text, patch, ttl));
    });
  }

  /** Adds to a numeric field, and returns its new value. */
  increment<P extends NumericPath<T>>(
    id: IdOf<T>,
    field: P,
    by: Amount<T, P> | number = 1,
    options?: WriteOptions,
  ): Promise<Amount<T, P>> {
    const { session } = this;
    return session.gate.run(async () => {
      const { layout } = session.table;
      const text = layout.idText(id);
      let value: unknown;
      const step = perLayout(layout, ({ mapper }) => {
        const add = mapper.increment(field, by);
        return (before: Parameters<typeof add>[0]) => {
          const result = add(before);
          value = result.value;
          return result.row;
        };
      });
      await session.mutate(text, stepping(text, step, lifetimeOption(session.table, options)));
      return value as Amount<T, P>;
    });
  }

  /** Removes a record, and says whether there was one. */
  delete(id: IdOf<T>): Promise<boolean> {
    return this.wasThere(id, () => DELETION);
  }

  /** The record with this id, or `null`. */
  findById<Field extends DataKey<T> = never>(
    id: IdOf<T>,
    options?: FindByIdOptions<T, Field>,
  ): Promise<Selected<T, Field> | null> {
    const { session } = this;
    const { table } = session;
    return session.gate.run(async () => {
      const text = table.layout.idText(id);
      const select = this.selection(options, ['select', 'touch']);
      if (options?.touch === undefined) {
        return toEntities<Selected<T, Field>>(table, await session.load([text], select))[0];
      }
      const { layout, after } = await session.mutate(
        text,
        extending(toLifetime(table, options.touch ?? 0)),
      );
      return after && toEntity<Selected<T, Field>>(table, layout, after, select);
    });
  }

  /** As `findById`, but a missing record is a `NotFoundError`. */
  async findByIdOrFail<Field extends DataKey<T> = never>(
    id: IdOf<T>,
    options?: FindByIdOptions<T, Field>,
  ): Promise<Selected<T, Field>> {
    return (await this.findById(id, options)) ?? this.notFound(id);
  }

  /** One entity or `null` for each id, in order. */
  findByIds<Field extends DataKey<T> = never>(
    ids: readonly IdOf<T>[],
    options?: LoadOptions<T, Field>,
  ): Promise<(Selected<T, Field> | null)[]> {
    const { session } = this;
    const { table } = session;
    return session.gate.run(async () => {
      const entity = table.declared.name;
      if (!Array.isArray(ids)) {
        throw new ValidationError(`findByIds on ${entity} takes an array.`, { entity });
      }
      const texts = Array.from(ids, (id) => table.layout.idText(id));
      return toEntities(table, await session.load(texts, this.selection(options, ['select'])));
    });
  }

  /** The first match of a query, or `null`. A transaction takes only an id or a unique value. */
  findOne<Field extends DataKey<T> = never>(
    query: Query<T, Field>,
  ): Promise<Selected<T, Field> | null> {
    const { session } = this;
    return session.gate.run(
      async () =>
        toEntities<Selected<T, Field>>(session.table, await session.first(query))[0] ?? null,
    );
  }

  /** As `findOne`, but no match is a `NotFoundError`. */
  async findOneOrFail<Field extends DataKey<T> = never>(
    query: Query<T, Field>,
  ): Promise<Selected<T, Field>> {
    return (await this.findOne(query)) ?? this.notFound(undefined);
  }

  /** Whether a record has this id. */
  async exists(id: IdOf<T>): Promise<boolean> {
    return (await this.lifetimeOf(id)) !== undefined;
  }

  /** The seconds that a record has left, rounded up, or `null` if it has no deadline. */
  async ttl(id: IdOf<T>): Promise<number | null> {
    const left = await this.lifetimeOf(id);
    if (left === undefined) this.notFound(id);
    return left === null ? null : Math.ceil(left / 1000);
  }

  /** Sets a record's deadline, and says whether the record was there. */
  expire(id: IdOf<T>, seconds: number): Promise<boolean> {
    return this.wasThere(id, () => extending(toLifetime(this.session.table, seconds ?? 0)));
  }

  /** Removes a record's deadline, and says whether the record was there. */
  persist(id: IdOf<T>): Promise<boolean> {
    return this.wasThere(id, () => extending(toLifetime(this.session.table, null)));
  }

  /** The record's Redis key; with `buckets`, that of its bucket. A client's `keyPrefix` is left out. */
  keyOf(id: IdOf<T>): string {
    const { layout } = this.session.table;
    const text = layout.idText(id);
    return layout.shardOf(text).keys.record(text).key;
  }

  private written(write: () => Promise<Written>): Promise<T> {
    const { gate, table } = this.session;
    return gate.run(() => write().then(({ layout, after }) => toEntity<T>(table, layout, after!)));
  }

  private wasThere(id: unknown, mutation: () => typeof DELETION): Promise<boolean> {
    const { session } = this;
    return session.gate.run(() =>
      session.mutate(session.table.layout.idText(id), mutation()).then(({ before }) => !!before),
    );
  }

  private lifetimeOf(id: unknown): Promise<number | null | undefined> {
    const { session } = this;
    return session.gate.run(() => session.lifetime(session.table.layout.idText(id)));
  }

  private selection(options: unknown, allowed: string[]): number[] | undefined {
    if (options === undefined) return undefined;
    const { table, finder } = this.session;
    const { select } = checkOptions(table.declared.name, options, allowed);
    return select === undefined ? undefined : parseSelect(finder.columns(table.layout), select);
  }

  private notFound(id: unknown): never {
    const { layout } = this.session.table;
    const value = id === undefined ? undefined : layout.idValue(layout.idText(id));
    throw new NotFoundError(layout.schema.name, value);
  }
}
