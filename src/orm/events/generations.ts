/**
 * An entity's event streams over time. Each change of `partitions` or `group` starts a generation,
 * and readers finish one generation before they begin the next.
 */
import { formerKeys } from '../../records/catalog/former-streams';
import type { Layout } from '../../records/layout';

/** The events of one partition in one generation. Generations may share a stream. */
export interface Segment {
  readonly key: string;
  /** The id of its last event. The present generation has none. */
  readonly end?: string;
}

export type Generation = readonly Segment[];

/** Oldest first; the last is the one that is being written. */
export function generationsOf({ context, entry, schema, partitions }: Layout): Generation[] {
  const former = (entry.formerStreams ?? []).map((streams) =>
    formerKeys(context.keyspace, schema.name, streams).map(({ events }, at) => ({
      key: events,
      end: streams.ends[at],
    })),
  );
  return [...former, partitions.all.map(({ keys }) => ({ key: keys.events }))];
}

/** The number of the oldest generation that has not been dropped. */
export function oldestKept({ entry }: Layout): number {
  return (entry.formerStreams ?? []).findLastIndex(({ dropped }) => dropped) + 1;
}
