/** The queries that users write. */
import type { Point } from '../common/point';
import type {
  DataKey,
  IdKey,
  IsValueObject,
  NoExtraKeys,
  Path,
  PathsLike,
  ValueAt,
  WithComputedKeys,
} from '../schema/markers';
import type { Box } from './geo/cells';

type Ordered = string | number | bigint | Date | Uint8Array;
type Comparable = Ordered | boolean;

type Equality<V> = {
  /** Takes no `null`, so it is safe with untrusted input. */
  eq?: V;
  in?: readonly (V | null)[];
  /** Matches whatever its operand does not, null and unset too. */
  not?: ValueFilter<V>;
};

type Comparison<V> = {
  gt?: V;
  gte?: V;
  lt?: V;
  lte?: V;
};

/** The operators that fit a value of type `V`. All that are given must hold. */
export type Operators<V> = Equality<V> &
  ([V] extends [Ordered | object] ? Comparison<V> : unknown) &
  (true extends ([V] extends [string] ? true : IsValueObject<V>)
    ? { startsWith?: string; contains?: string; endsWith?: string }
    : unknown);

/** A value, `null` for null or unset, or operators. */
export type ValueFilter<V> = V | null | Operators<V>;

/** A filter on an array field. */
export type ArrayFilter<E> = null | {
  has?: E | Operators<E>;
  hasEvery?: readonly E[];
  not?: ArrayFilter<E>;
};

/** A filter on a point. `within` is in metres. */
export type AreaFilter =
  | { near: Readonly<Point>; within?: number | undefined; box?: Box }
  | { box: Box; near?: never; within?: never };

type List<E = unknown> = readonly E[] | (ReadonlySet<E> & { get?: never });

type Element<V> = V extends List<infer E> ? Element<NonNullable<E>> : V;

type IsComparable<V> = [V] extends [Comparable] ? true : IsValueObject<V>;

type FieldFilter<V> = [V] extends [Comparable]
  ? ValueFilter<V>
  : [V] extends [List]
    ? [Element<V>] extends [Point]
      ? null | { has?: AreaFilter; not?: null | { has: AreaFilter } }
      : ArrayFilter<IsComparable<Element<V>> extends true ? Element<V> : never>
    : [V] extends [Point]
      ? null | AreaFilter | { not: null | AreaFilter }
      : IsValueObject<V> extends true
        ? ValueFilter<V>
        : null | { not: null };

type At<T, P extends string> = NonNullable<ValueAt<T, P>>;

type FilterAt<T, P> = P extends string ? FieldFilter<At<T, P>> : never;

/** The paths into the members of a `oneOf`, whose names the compiler cannot see. */
type MemberPaths<V, All = V> = V extends object
  ? [All] extends [V]
    ? never
    : `${string}.${Path<V> & string}`
  : never;

type ElementPaths<V> = V extends List
  ? Element<V> extends Comparable
    ? never
    : '~value' extends keyof Element<V>
      ? never
      : (Path<Element<V>> & string) | MemberPaths<Element<V>>
  : never;

type ElementPath<T> = {
  [P in Path<T> & string]: `${P}.${ElementPaths<At<T, P>>}`;
}[Path<T> & string];

/** The type at a path that passes through arrays. */
type ElementAt<T, P extends string> = P extends keyof T
  ? NonNullable<T[P]>
  : P extends `${infer Head extends keyof T & string}.${infer Rest}`
    ? ElementAt<Element<NonNullable<T[Head]>>, Rest>
    : P extends `${string}.${infer Rest}`
      ? T extends unknown
        ? ElementAt<T, Rest>
        : never
      : never;

/** Filters on the fields of an array's objects, such as `'lines.sku': { has: 'a' }`. */
type ElementFilters<T> = {
  [P in ElementPath<T> & string]?: FieldFilter<ElementAt<T, P>[]>;
};

/** A filter. All its fields must match, all the filters in `AND`, one in `OR`, and none in `NOT`. */
export type Where<T> = (T extends unknown ? [WithComputedKeys<WhereFields<T>>] : never)[0];

/** `Where` for a concrete class. */
export type WhereFields<T> = {
  [P in Path<T> & string]?: FilterAt<T, PathsLike<T, P>>;
} & ElementFilters<T> & {
    OR?: readonly Where<T>[];
  } & { [Key in Exclude<'AND' | 'NOT', keyof T>]?: Where<T> | readonly Where<T>[] };

/** The fields to sort by, the first one first. */
export type OrderBy<T> = (T extends unknown ? [OrderByFields<T> & NoExtraKeys<Path<T>>] : never)[0];

/** `OrderBy` for a concrete class. */
export type OrderByFields<T> = {
  [
    P in Path<T> & string as At<T, P> extends Comparable
      ? P
      : IsValueObject<At<T, P>> extends true
        ? P
        : never
  ]?: 'asc' | 'desc';
};

/** The numeric fields of `T`. */
export type NumericPath<T> = (T extends unknown ? [NumericField<T>] : never)[0] & string;

type NumericField<T> = keyof {
  [P in Path<T> & string as At<T, P> extends number | bigint ? P : never]: true;
};

/** Words that a record must all hold. The text has no syntax. */
export type TextSearch =
  | string
  | (({ text: string; phrase?: string } | { text?: string; phrase: string }) & {
      /** The last word may be the start of a longer one. */
      prefix?: boolean | undefined;
      /** The name of the text index, if the entity has several. */
      index?: string | undefined;
    });

/** Which records to act on. */
export interface Filter<T> {
  where?: Where<T>;
  search?: TextSearch | undefined;
  /** Allows reading every record, where no index can narrow the query. */
  scan?: boolean | undefined;
  /** Whether soft-deleted records match too. They do not by default, except in `deleteMany`. */
  withDeleted?: boolean | undefined;
}

/** Which records to return, in what order, and with which fields. */
export interface Query<T, Field extends DataKey<T> = never> extends Filter<T> {
  orderBy?: OrderBy<T> | undefined;
  limit?: number | undefined;
  offset?: number | undefined;
  /** The top-level fields to read. The id always comes with them. A dotted path names a nested hidden field. */
  select?: readonly (Field | `${Field}.${string}`)[] | undefined;
}

export interface PageQuery<T, Field extends DataKey<T> = never> extends Query<T, Field> {
  limit: number;
  /** The cursor of the previous page. */
  cursor?: string | null | undefined;
}

export interface Page<T> {
  items: T[];
  /** Gives the next page; `null` after the last. */
  cursor: string | null;
}

/** `T`, or with `select` only those fields and the id. */
export type Selected<T, Field extends keyof T> = [Field] extends [never]
  ? T
  : Pick<T, Field | IdKey<T>>;

/** The plan that a query runs. */
export interface Explanation {
  /** One for each alternative of the filter. */
  branches: {
    /** The index that is read; `id` is that of the primary key. */
    index: string;
    /** Whether it looks values up, or reads ranges of the index, all of it, a word, or cells of an area. */
    access: 'lookup' | 'range' | 'scan' | 'search' | 'cells';
    /** The conditions that the index answers. */
    bounds: Record<string, unknown>;
    /** The conditions that are checked on each loaded record. */
    filter: Record<string, unknown>;
  }[];
  /** What orders the result: the index, the index with ties sorted in memory, or memory alone. */
  sort: 'index' | 'ties' | 'memory';
}
