import type { Call } from './call';

/** A place for one string: a key of its own, or a field of a hash. */
export interface Location {
  readonly key: string;
  readonly field?: string;
}

export function readAt({ key, field }: Location): Call {
  return field === undefined ? { name: 'GET', key } : { name: 'HGET', key, args: [field] };
}

export function writeAt({ key, field }: Location, value: string | Buffer): Call {
  if (field === undefined) return { name: 'SET', key, args: [value] };
  return { name: 'HSET', key, args: [field, value] };
}

export function removeAt({ key, field }: Location): Call {
  return field === undefined ? { name: 'UNLINK', key } : { name: 'HDEL', key, args: [field] };
}

/** Replies 1 if the location holds a value, and otherwise 0. */
export function existsAt({ key, field }: Location): Call {
  return field === undefined ? { name: 'EXISTS', key } : { name: 'HEXISTS', key, args: [field] };
}

/** A name that no other location has. */
export function locationName({ key, field }: Location): string {
  return field === undefined ? key : `${key} ${field}`;
}
