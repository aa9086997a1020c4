import type { EntityKeys } from './entity-keys';

/**
 * One prefix for the keys of all of an entity's records, given the keys of any of its partitions.
 * With several partitions it ends inside the hashtag, and so covers their other keys too.
 */
export function recordPrefix(keys: EntityKeys, partitions: number, inBuckets: boolean): string {
  if (partitions > 1) return keys.hashtag.slice(0, keys.hashtag.lastIndexOf('.') + 1);
  return inBuckets ? keys.bucket(0).slice(0, -1) : keys.records;
}
