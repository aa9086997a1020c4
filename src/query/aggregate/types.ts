/** The aggregates that users write, and their results. */
import type { Path, ValueAt } from '../../schema/markers';
import type { Filter, OrderByFields } from '../types';
import type { TimeUnit } from './periods';

/** The fields of `T` that have one plain value. */
export type PlainPath<T> = (T extends unknown ? [keyof OrderByFields<T>] : never)[0] & string;

type DatePath<T> = keyof {
  [P in Path<T> & string as NonNullable<ValueAt<T, P>> extends Date ? P : never]: true;
} &
  string;

/** A field, or the period that a date lies in. The default zone is UTC, and weeks start on Monday. */
export type GroupBy<T> =
  PlainPath<T> | { field: DatePath<T>; by: TimeUnit; timeZone?: string | undefined };

/** Which records to group, by what, and what to work out for each group. */
export interface AggregateQuery<T, Group, Sum, Avg, Min, Max> extends Filter<T> {
  groupBy?: readonly Group[] | undefined;
  sum?: readonly Sum[] | undefined;
  avg?: readonly Avg[] | undefined;
  min?: readonly Min[] | undefined;
  max?: readonly Max[] | undefined;
}

type Value<T, P extends string> = NonNullable<ValueAt<T, P>>;

/** `null` if a record can lack a value at a path. */
type Missing<T, P extends string> = P extends keyof T
  ? [T[P]] extends [NonNullable<T[P]>]
    ? never
    : null
  : P extends `${infer Head extends keyof T & string}.${infer Rest}`
    ? Missing<T, Head> | Missing<NonNullable<T[Head]>, Rest>
    : never;

/** `null` if a group can have no value at a path. With no `groupBy`, it may have no records. */
type Empty<T, Group, P extends string> = [Group] extends [never] ? null : Missing<T, P>;

type Average<V> = V extends string ? string : V extends number | bigint ? number : V;

type FieldOf<Group> = Group extends { field: infer Field extends string } ? Field : Group & string;

type Asked<Name extends string, Fields, Results> = [Fields] extends [never]
  ? unknown
  : Record<Name, Results>;

/** What `aggregate` gives for one group. */
export type AggregateRow<
  T,
  Group,
  Sum extends string,
  Avg extends string,
  Min extends string,
  Max extends string,
> = {
  group: { [P in FieldOf<Group>]: Value<T, P> | Missing<T, P> };
  count: number;
} & Asked<'sum', Sum, { [P in Sum]: Value<T, P> extends bigint ? bigint : Average<Value<T, P>> }> &
  Asked<'avg', Avg, { [P in Avg]: Average<Value<T, P>> | Empty<T, Group, P> }> &
  Asked<'min', Min, { [P in Min]: Value<T, P> | Empty<T, Group, P> }> &
  Asked<'max', Max, { [P in Max]: Value<T, P> | Empty<T, Group, P> }>;
