/** The types of the object form of `include`, and of what it loads. */
import type { OrderBy, Selected, Where } from '../../query/types';
import type { DataKey, IdKey, Included, NoExtraKeys, RelationKey } from '../../schema/markers';

/** How to include a `@ManyToOne` that leads to a `T`. */
export interface IncludeOne<T> {
  /** The top-level fields to read. The id always comes with them. */
  select?: readonly (DataKey<T> | `${DataKey<T>}.${string}`)[] | undefined;
  include?: readonly RelationKey<T>[] | IncludeTree<T> | undefined;
}

/** How to include a `@OneToMany` or a `@ManyToMany` that holds `T`s. */
export interface IncludeMany<T> extends IncludeOne<T> {
  where?: Where<T>;
  orderBy?: OrderBy<T> | undefined;
  /** The most records for each parent. */
  limit?: number | undefined;
}

type OptionsFor<V> = V extends readonly (infer Element)[] ? IncludeMany<Element> : IncludeOne<V>;

/** The object form of `include`: for each relation, `true` or its options. */
export type IncludeTree<T> = (T extends unknown
  ? [IncludeFields<T> & NoExtraKeys<RelationKey<T>>]
  : never)[0];

/** `IncludeTree` for a concrete class. */
export type IncludeFields<T> = {
  [K in RelationKey<T>]?: boolean | OptionsFor<NonNullable<T[K]>> | undefined;
};

/**
 * `include` in either form. It infers `Tree` from an object, but checks that against `IncludeTree`,
 * since a check against `Tree` itself would let a misspelt key pass.
 */
export type IncludeArgument<Key, T, Tree> = [Tree] extends [never]
  ? readonly Key[] | Tree
  : Tree extends readonly unknown[]
    ? readonly Key[]
    : IncludeTree<T>;

/** The keys of a tree whose value is sure to be a `V`. */
type KeyWith<Tree, V> = { [K in keyof Tree]-?: Tree[K] extends V ? K : never }[keyof Tree];

/** The keys of a tree with a `select` at any depth. Their results lack fields of the declared type. */
type SelectingKey<Tree> = Tree extends readonly unknown[]
  ? never
  : {
      [K in keyof Tree]-?: Tree[K] extends { select: readonly unknown[] }
        ? K
        : Tree[K] extends { include: infer Nested }
          ? [SelectingKey<Nested>] extends [never]
            ? never
            : K
          : never;
    }[keyof Tree];

type SelectedBy<T, Options> = Options extends { select: readonly (infer Field)[] }
  ? Selected<
      T,
      [Field] extends [never]
        ? IdKey<T>
        : (Field extends `${infer Top}.${string}` ? Top : Field) & keyof T
    >
  : T;

type RecordWith<T, Options> = Options extends { include: infer Nested }
  ? Nested extends readonly (infer Key)[]
    ? Included<SelectedBy<T, Options>, T, Key & keyof T>
    : IncludedTree<SelectedBy<T, Options>, T, Nested>
  : SelectedBy<T, Options>;

/** What a relation of type `V` holds under some options. */
export type RelationWith<V, Options> = V extends null
  ? V
  : V extends readonly (infer Element)[]
    ? RecordWith<Element, Options>[]
    : RecordWith<V, Options>;

/** `Shown`, with the relations of `T` that a tree names. */
export type IncludedTree<Shown, T, Tree> = {
  // This comes first, so that `map` and the like see the included type of an array's elements.
  [K in KeyWith<Tree, object> & keyof T]: RelationWith<Exclude<T[K], undefined>, Tree[K]>;
} & Included<
  [SelectingKey<Tree>] extends [never] ? Shown : Omit<Shown, SelectingKey<Tree>>,
  T,
  Exclude<KeyWith<Tree, true | object>, SelectingKey<Tree>> & keyof T
>;
