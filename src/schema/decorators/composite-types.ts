/** The `type` options that are made of other types. */
import type { Class } from '../types';
import type { TypeSpec } from './fields';

/** What `mapOf`, `recordOf`, `setOf` and `oneOf` return. */
export class CompositeType<Kind extends string = string, Of = unknown> {
  constructor(
    readonly kind: Kind,
    readonly of: Of,
  ) {}
}

/** A member of `oneOf`: its class, alone or with its protobuf number. The default is its position. */
export type UnionMember =
  Class | (() => Class) | { readonly type: Class | (() => Class); readonly tag?: number };

/** A `Map` from strings to values of a type. */
export function mapOf<const Of extends TypeSpec>(type: Of): CompositeType<'map', Of> {
  return new CompositeType('map', type);
}

/** A plain object with any keys, and values of a type. */
export function recordOf<const Of extends TypeSpec>(type: Of): CompositeType<'record', Of> {
  return new CompositeType('record', type);
}

/** A `Set` of values of a type. */
export function setOf<const Of extends TypeSpec>(type: Of): CompositeType<'set', Of> {
  return new CompositeType('set', type);
}

/** An instance of one of these classes, which loads as the class that it was. The names are stored. */
export function oneOf<Members extends Readonly<Record<string, UnionMember>>>(
  members: Members,
): CompositeType<'union', Members> {
  return new CompositeType('union', members);
}
