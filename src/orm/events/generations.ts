/**
 * An entity's event streams over time. Each change of `partitions` or `group` starts a generation,
 * and readers finish one generation before they begin the next.
 */
import { partitionOfTenant } from '../../engine/keys/scoped-id';
import { formerKeys, isOfOtherKey } from '../../records/catalog/former-streams';
import type { Layout } from '../../records/layout';

/** The events of one partition in one generation. Generations may share a stream. */
export interface Segment {
  readonly key: string;
  /** The id of the last event that an earlier generation wrote to its stream. */
  readonly after?: string | undefined;
  /** The id of its last event. The present generation has none. */
  readonly end?: string;
}

export type Generation = readonly Segment[];

/** Oldest first; the last is the one that is being written. A tenant has one segment in each. */
export function generationsOf(layout: Layout, tenant?: string): Generation[] {
  const { context, entry, schema, partitions } = layout;
  const ends = new Map<string, string>();
  const former = (entry.formerStreams ?? []).map((streams) =>
    formerKeys(context.keyspace, schema.name, streams).map(({ events: key }, at) => {
      const segment = { key, after: ends.get(key), end: streams.ends[at] };
      ends.set(key, segment.end);
      return segment;
    }),
  );
  const present = partitions.all.map(({ keys }) => ({
    key: keys.events,
    after: ends.get(keys.events),
  }));
  const all: Generation[] = [...former, present];
  if (tenant === undefined) return all;
  return all.map((segments) => [segments[partitionOfTenant(tenant, segments.length)]]);
}

/** The key of each stream that can hold an entity's events, or a tenant's. */
export function streamsOf(layout: Layout, tenant?: string): string[] {
  return [...new Set(generationsOf(layout, tenant).flatMap((all) => all.map(({ key }) => key)))];
}

/** The number of the oldest generation that has not been given up. */
export function oldestKept({ entry, schema }: Layout): number {
  return (
    (entry.formerStreams ?? []).findLastIndex((one) => one.dropped ?? isOfOtherKey(one, schema)) + 1
  );
}
