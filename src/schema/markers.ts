/** Types that tell the compiler what decorators cannot. None of them exists at run time. */
import type { Id } from '../common/id';
import type { UNSET } from './mapping/patch';

// A marker is an optional property that no value has. Its key is a string, because a declaration file
// cannot name another package's symbol as a key, as it must for a spread of a marked value.

/** Marks the primary key, or each of its fields, as in `id!: Identifier<number>`. */
export type Identifier<T extends Id> = T & { readonly '~identifier'?: never };

/** Marks a field that `insert` may leave out: one with a default, or one that is generated. */
export type Defaulted<T> = T extends null | undefined ? T : T & { readonly '~defaulted'?: never };

/**
 * Marks a relation, as in `author?: Related<User>`, so that no filter can name it. It also
 * keeps emitted metadata from naming a class before that class exists.
 */
export type Related<T> = T extends null | undefined ? T : T & { readonly '~related'?: never };

/** Marks a `'decimal'` field, so that `increment`, `sum` and `avg` take no other text of its class. */
export type Decimal = string & { readonly '~decimal'?: never };

/** Marks a field with a `transformer`, as in `price!: ValueObject<Money>`, so that it is no nested class. */
export type ValueObject<T> = T extends null | undefined ? T : T & { readonly '~value'?: never };

type IsAny<V> = 0 extends 1 & V ? true : false;
type Method = (...args: never[]) => unknown;
type ScalarValue = string | number | bigint | boolean | Date | Uint8Array;

/** The keys that `V` declares. Those of an index signature would match every marker. */
type DeclaredKey<V> = string extends keyof V
  ? keyof { [K in keyof V as string extends K ? never : K]: unknown }
  : keyof V;

type IsMarkedValue<V> = '~value' extends DeclaredKey<V> ? true : false;

/** Whether `V` has a method or a private member, as a value object has and plain data has not. */
type HasBehaviour<V> = { [K in keyof V as V[K] extends Method ? never : K]: V[K] } extends V
  ? false
  : true;

/** Whether an object type is marked as a value object, or could be one. */
export type IsValueObject<V> =
  IsAny<V> extends true
    ? false
    : [V] extends [ScalarValue]
      ? false
      : IsMarkedValue<V> extends true
        ? true
        : [V] extends [readonly unknown[] | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>]
          ? false
          : [V] extends [object]
            ? HasBehaviour<V>
            : false;

/** Makes an object type with no keys refuse every property; by itself it would accept any. */
export type NoExtraKeys<Keys> = [Keys] extends [never] ? Record<string, never> : unknown;

/**
 * The names of a class's properties, without its methods and marked relations.
 *
 * The form `(T extends unknown ? [X<T>] : never)[0]`, here and in other input types, is `X<T>` for
 * a known class. For a type parameter the compiler checks a value against `X` of its constraint,
 * where it would refuse every value for a plain `X<T>`.
 */
export type DataKey<T> = (T extends unknown ? [FieldKey<T>] : never)[0] & keyof T & string;

type FieldKey<T> = {
  [K in keyof T & string]: IsAny<T[K]> extends true
    ? K
    : NonNullable<T[K]> extends Method
      ? never
      : '~related' extends DeclaredKey<NonNullable<T[K]>>
        ? never
        : K;
}[keyof T & string];

/** The properties that hold objects or arrays of them, with no methods among those. */
type ObjectKey<T> = {
  [K in keyof T & string]: NonNullable<T[K]> extends ScalarValue | Method | readonly ScalarValue[]
    ? never
    : K;
}[keyof T & string];

type MarkedRelation<T> = Exclude<ObjectKey<T>, FieldKey<T>>;

/** What `include` takes: the marked relations; with none marked, any property that could be one. */
export type RelationKey<T> = (T extends unknown
  ? [[MarkedRelation<T>] extends [never] ? ObjectKey<T> : MarkedRelation<T>]
  : never)[0] &
  keyof T;

/** `Shown`, with these relations of `T` loaded. */
export type Included<Shown, T, Key extends keyof T> = [Key] extends [never]
  ? Shown
  : Shown & Required<Pick<T, Key>>;

type MarkedKey<T, Marker> = {
  [K in FieldKey<T>]: IsAny<T[K]> extends true
    ? never
    : Marker extends DeclaredKey<NonNullable<T[K]>>
      ? K
      : never;
}[FieldKey<T>];

/** The primary key: the field that is marked as such, or else the one named `id`. */
export type IdKey<T> = keyof T &
  ([MarkedKey<T, '~identifier'>] extends [never] ? 'id' : MarkedKey<T, '~identifier'>);

type IdInput<V> = V extends number ? number : V extends bigint ? Id : never;

type IsSeveral<Key, All = Key> = Key extends unknown ? ([All] extends [Key] ? never : true) : never;

/** The fields of a key that is marked on several. */
type CompositeKey<T> = [IsSeveral<MarkedKey<T, '~identifier'>>] extends [never]
  ? never
  : MarkedKey<T, '~identifier'>;

/** With no marker and no `id`, any of these fields could make up a composite key. */
type UnmarkedId<T> = 'id' extends keyof T
  ? never
  : [FieldKey<T>] extends [never]
    ? never
    : { [K in FieldKey<T>]?: T[K] extends Id ? string | IdInput<T[K]> : never };

type IdArgument<T> = [MarkedKey<T, '~identifier'>] extends [never]
  ? Id | UnmarkedId<T>
  : [CompositeKey<T>] extends [never]
    ? IdInput<NonNullable<T[MarkedKey<T, '~identifier'>]>>
    : { [K in CompositeKey<T>]: string | IdInput<T[K]> };

/** What a method takes as the id of a `T`. A numeric id may be text, as a route gives it. */
export type IdOf<T> = string | (T extends unknown ? [IdArgument<T>] : never)[0];

/** The id that an event gives: an object, if several fields are marked as the key. */
export type IdValue<T> = (T extends unknown
  ? [[CompositeKey<T>] extends [never] ? Id : Pick<T, CompositeKey<T>>]
  : never)[0];

/** To the compiler, a `Map` has all that a `ReadonlySet` needs. */
type OnlySet<Element> = ReadonlySet<Element> & { get?: never };

/** Whether `V`, one of the types of `All`, is one class of several, as in a `oneOf`. */
type IsMember<V, All> = [Exclude<All, ScalarValue | null | undefined>] extends [V] ? false : true;

type MemberKey<All> = All extends ScalarValue ? never : All extends object ? FieldKey<All> : never;

/**
 * A DTO with a property for each member of a `oneOf`. A class or an interface fits no index signature,
 * so this takes any object that is no member, collection or date. An object literal is still checked.
 */
type MemberDto<All> = object & {
  readonly [K in MemberKey<All> | typeof Symbol.iterator | typeof Symbol.toPrimitive]?: never;
};

/** What may be written to a field of type `V`. The compiler cannot see the names of a `oneOf`. */
type Input<V, All = V> = V extends ScalarValue
  ? V
  : IsMarkedValue<V> extends true
    ? V
    : V extends readonly (infer Element)[]
      ? readonly Input<Element>[]
      : V extends OnlySet<infer Element>
        ? ReadonlySet<Input<Element>> | readonly Input<Element>[]
        : V extends ReadonlyMap<string, infer Entry>
          ? ReadonlyMap<string, Input<Entry>> | { readonly [key: string]: Input<Entry> | undefined }
          : V extends object
            ? string extends keyof V
              ? V | { readonly [key: string]: Input<V[string & keyof V]> }
              : IsMember<V, All> extends true
                ? InsertFields<V> | { readonly [member: string]: InsertFields<V> } | MemberDto<All>
                : InsertFields<V>
            : V;

/** `undefined` counts as absent, whatever the compiler's `exactOptionalPropertyTypes` says. */
type Inputs<T, Keys extends keyof T> = {
  [K in keyof Pick<T, Keys>]: Input<T[K]> | (undefined extends T[K] ? undefined : never);
};

type OptionalInputs<T, Keys extends keyof T> = { [K in Keys]?: Input<T[K]> | undefined };

/** The marked `@ManyToOne` properties. */
type ParentKey<T> = {
  [K in MarkedRelation<T>]: NonNullable<T[K]> extends readonly unknown[] ? never : K;
}[MarkedRelation<T>];

/** A write needs only a parent's id, so one that was loaded with `select` will do. */
type ParentInputs<T> = { [K in ParentKey<T>]?: Partial<T[K]> | undefined };

/** The data for a new `T` in which a parent, such as `team`, stands in for its `teamId`. */
type InsertByParent<T> = {
  [K in ParentKey<T>]: `${K}Id` extends FieldKey<T>
    ? Omit<InsertFields<T>, `${ParentKey<T>}Id`> &
        OptionalInputs<T, `${ParentKey<T>}Id` & keyof T> &
        Record<K, Partial<Exclude<T[K], undefined>>>
    : never;
}[ParentKey<T>];

/** The data for a new `T`. With markers, what is required must be there; without, it is partial. */
export type InsertData<T> = (T extends unknown
  ? [(InsertFields<T> | InsertByParent<T>) & ParentInputs<T> & NoExtraKeys<FieldKey<T>>]
  : never)[0];

type InsertFields<T> = [MarkedKey<T, '~identifier' | '~defaulted'>] extends [never]
  ? OptionalInputs<T, FieldKey<T>>
  : Inputs<T, Exclude<FieldKey<T>, MarkedKey<T, '~defaulted'>>> &
      OptionalInputs<T, MarkedKey<T, '~defaulted'>>;

/** Some of the data for a new `T`. */
export type PartialData<T> = (T extends unknown ? [Partial<InsertData<T>>] : never)[0];

/** The type of the values of a `Map` or a record; `never` for other types and for untyped JSON. */
type EntryOf<V> =
  V extends ReadonlyMap<string, infer Entry>
    ? Entry
    : string extends keyof V
      ? unknown extends V[string & keyof V]
        ? never
        : V[string & keyof V]
      : never;

type Whole = ScalarValue | readonly unknown[] | OnlySet<unknown>;

/** The paths inside a value, each with a leading dot. */
type PathsBelow<V, Depth extends unknown[], All = V> =
  IsAny<V> extends true
    ? never
    : V extends Whole
      ? never
      : V extends object
        ? IsMarkedValue<V> extends true
          ? never
          : [EntryOf<V>] extends [never]
            ? string extends keyof V
              ? never
              : IsMember<V, All> extends true
                ? `.${string}` | `.${string}.${Path<V, [...Depth, unknown]>}`
                : `.${Path<V, [...Depth, unknown]>}`
            : Depth['length'] extends 5
              ? never
              : `.${string}` | `.${string}${PathsBelow<EntryOf<V>, [...Depth, unknown]>}`
        : never;

/** The dotted paths of `T`, up to six deep. They stop at dates, bytes, arrays and sets. */
export type Path<T, Depth extends unknown[] = []> = Depth['length'] extends 6
  ? never
  : { [K in FieldKey<T>]: K | `${K}${PathsBelow<T[K], Depth>}` }[FieldKey<T>];

/** Those of some paths that are patterns, since they have a key or a member in them. */
type Pattern<P> = P extends string
  ? Record<never, never> extends Record<P, true>
    ? P
    : never
  : never;

/**
 * `Fields`, also with a computed key. The compiler types that as any string, and would want its value
 * to fit every pattern at once.
 */
export type WithComputedKeys<Fields> = [Pattern<keyof Fields>] extends [never]
  ? Fields
  : Fields | { [P in keyof Fields as Exclude<P, Pattern<P>>]: Fields[P] };

/** `P`, and if it has a key or a member in it, the longer paths that its pattern also matches. */
export type PathsLike<T, P extends string> = [Pattern<P>] extends [never] ? P : Extract<Path<T>, P>;

type ValueBelow<V, P extends string, All = V> = V extends Whole
  ? never
  : [EntryOf<V>] extends [never]
    ? IsMember<V, All> extends true
      ? P extends `${string}.${infer Rest}`
        ? ValueAt<V, Rest>
        : P extends keyof V
          ? V[P]
          : V
      : ValueAt<V, P>
    : [EntryOf<V>] extends [Whole]
      ? EntryOf<V> | undefined
      : P extends `${string}.${infer Rest}`
        ? ValueBelow<NonNullable<EntryOf<V>>, Rest>
        : EntryOf<V> | undefined;

/** The type of the property or entry at a dotted path. */
export type ValueAt<T, P extends string> = P extends keyof T
  ? T[P]
  : P extends `${infer Head extends keyof T & string}.${infer Rest}`
    ? ValueBelow<NonNullable<T[Head]>, Rest>
    : never;

type MarkedPath<T, Marker> = keyof {
  [
    P in Path<T> & string as IsAny<ValueAt<T, P>> extends true
      ? never
      : Marker extends DeclaredKey<NonNullable<ValueAt<T, P>>>
        ? P
        : never
  ]: true;
};

type TextPath<T> = keyof {
  [
    P in Path<T> & string as NonNullable<ValueAt<T, P>> extends string
      ? string extends ValueAt<T, P>
        ? P
        : never
      : never
  ]: true;
};

/** The decimal fields of `T`: the marked ones; with none marked, any that could be one. */
export type DecimalPath<T> = (T extends unknown
  ? [[MarkedPath<T, '~decimal'>] extends [never] ? TextPath<T> : MarkedPath<T, '~decimal'>]
  : never)[0];

/** The fields of `T` that hold one value object. */
export type ValueObjectPath<T> = (T extends unknown
  ? [
      keyof {
        [
          P in Path<T> & string as IsValueObject<NonNullable<ValueAt<T, P>>> extends true
            ? P
            : never
        ]: true;
      },
    ]
  : never)[0] &
  string;

type PatchValue<V> = Input<V> | (undefined extends V ? typeof UNSET : never) | undefined;

/** Changes to a `T`: `undefined` leaves a field alone, `UNSET` removes it, dots reach inside. */
export type Patch<T> = (T extends unknown
  ? [WithComputedKeys<PatchFields<T>> & ParentInputs<T> & NoExtraKeys<FieldKey<T>>]
  : never)[0];

/** What `Patch` is for a known class. */
export type PatchFields<T> = { [P in Path<T> & string]?: PatchValue<ValueAt<T, PathsLike<T, P>>> };

/** What `update` takes: a patch or a function. `Entity` stays `T` where `T` becomes its constraint. */
export type Update<T, Entity = T> = (T extends unknown
  ? [Patch<T> | ((entity: Entity) => unknown)]
  : never)[0];
