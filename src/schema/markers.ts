/** Types that tell the compiler what decorators cannot. None of them exists at run time. */
import type { UNSET } from '../mapping/patch';
import type { Id } from './types';

declare const IDENTIFIER: unique symbol;
declare const DEFAULTED: unique symbol;
declare const RELATED: unique symbol;

/** Marks the primary key, as in `id!: Identifier<number>`. */
export type Identifier<T extends Id> = T & { readonly [IDENTIFIER]?: true };

/** Marks a field that `insert` may leave out: one with a default, or one that is generated. */
export type Defaulted<T> = T extends null | undefined ? T : T & { readonly [DEFAULTED]?: true };

/**
 * Marks a relation, as in `author?: Related<User>`, so that no filter or patch can name it. It also
 * keeps emitted metadata from naming a class before that class exists.
 */
export type Related<T> = T extends null | undefined ? T : T & { readonly [RELATED]?: true };

type IsAny<V> = 0 extends 1 & V ? true : false;
type Method = (...args: never[]) => unknown;
type Scalar = string | number | bigint | boolean | Date | Uint8Array;

/** The names of a class's properties, without its methods and marked relations. */
export type DataKey<T> = {
  [K in keyof T & string]: IsAny<T[K]> extends true
    ? K
    : NonNullable<T[K]> extends Method
      ? never
      : typeof RELATED extends keyof NonNullable<T[K]>
        ? never
        : K;
}[keyof T & string];

/** The properties that hold objects or arrays of them, with no methods among those. */
type ObjectKey<T> = {
  [K in keyof T & string]: NonNullable<T[K]> extends Scalar | Method | readonly Scalar[]
    ? never
    : K;
}[keyof T & string];

type MarkedRelation<T> = Exclude<ObjectKey<T>, DataKey<T>>;

/** What `include` takes: the marked relations; with none marked, any property that could be one. */
export type RelationKey<T> = ([MarkedRelation<T>] extends [never]
  ? ObjectKey<T>
  : MarkedRelation<T>) &
  keyof T;

/** `Shown`, with these relations of `T` loaded. */
export type Included<Shown, T, Key extends keyof T> = [Key] extends [never]
  ? Shown
  : Shown & Required<Pick<T, Key>>;

type Marked<T, Marker> = {
  [K in DataKey<T>]: IsAny<T[K]> extends true
    ? never
    : Marker extends keyof NonNullable<T[K]>
      ? K
      : never;
}[DataKey<T>];

type IdInput<V> = V extends number ? number : V extends bigint ? Id : never;

/** What a method takes as the id of a `T`. A numeric id may be text, as a route gives it. */
export type IdOf<T> =
  | string
  | ([Marked<T, typeof IDENTIFIER>] extends [never]
      ? Id
      : IdInput<NonNullable<T[Marked<T, typeof IDENTIFIER>]>>);

/** What may be written to a field of type `V`. */
type Input<V> = V extends Scalar
  ? V
  : V extends readonly (infer Element)[]
    ? readonly Input<Element>[]
    : V extends object
      ? string extends keyof V
        ? V
        : InsertData<V>
      : V;

/** `undefined` counts as absent, whatever the compiler's `exactOptionalPropertyTypes` says. */
type Inputs<T, Keys extends keyof T> = {
  [K in keyof Pick<T, Keys>]: Input<T[K]> | (undefined extends T[K] ? undefined : never);
};

type OptionalInputs<T, Keys extends keyof T> = { [K in Keys]?: Input<T[K]> | undefined };

/** The data for a new `T`. With markers, what is required must be there; without, it is partial. */
export type InsertData<T> = [Marked<T, typeof IDENTIFIER | typeof DEFAULTED>] extends [never]
  ? OptionalInputs<T, DataKey<T>>
  : Inputs<T, Exclude<DataKey<T>, Marked<T, typeof DEFAULTED>>> &
      OptionalInputs<T, Marked<T, typeof DEFAULTED>>;

type PathsBelow<V, Depth extends unknown[]> =
  IsAny<V> extends true
    ? never
    : V extends Scalar | readonly unknown[]
      ? never
      : V extends object
        ? string extends keyof V
          ? never
          : Path<V, [...Depth, unknown]>
        : never;

/** The dotted property paths of `T`, up to six deep. They stop at dates, bytes and arrays. */
export type Path<T, Depth extends unknown[] = []> = Depth['length'] extends 6
  ? never
  : { [K in DataKey<T>]: K | `${K}.${PathsBelow<T[K], Depth>}` }[DataKey<T>];

/** The type of the property at a dotted path. */
export type ValueAt<T, P extends string> = P extends keyof T
  ? T[P]
  : P extends `${infer Head extends keyof T & string}.${infer Rest}`
    ? ValueAt<NonNullable<T[Head]>, Rest>
    : never;

type Change<V> = Input<V> | (undefined extends V ? typeof UNSET : never) | undefined;

/** Changes to a `T`: `undefined` leaves a field alone, `UNSET` removes it, dots reach inside. */
export type Patch<T> = { [P in Path<T> & string]?: Change<ValueAt<T, P>> };
