import type { Ttl } from '../common/ttl';
import type { Follow } from '../engine/read/follow';
import type { Stored } from '../schema/codec/types';
import { EpochLease } from './epoch-lease';
import type { RecordFormat } from './formats/record-format';
import type { Partition } from './partition';
import type { Partitions } from './partitions';

/** The most records in one request, and the most that one call has in flight. */
const LOAD_CHUNK = 128;
const LOAD_WINDOW = 1024;

/** Gives what a read of a partition's records follows. */
type Follower = (partition: Partition) => readonly Follow[];

/** Reads the records of one layout by id. Every read goes to Redis. */
export class RecordSource {
  private readonly lease: EpochLease | undefined;

  constructor(
    private readonly partitions: Partitions,
    private readonly format: RecordFormat,
  ) {
    this.lease = format.checksEpoch ? undefined : new EpochLease();
  }

  /** One record or null for each id. With `positions`, other top-level fields may be unset. */
  load(
    ids: readonly string[],
    positions?: readonly number[],
    follower?: Follower,
  ): Promise<(Stored | null)[]> {
    const { partitions } = this;
    if (ids.length === 1 || (ids.length <= LOAD_CHUNK && partitions.all.length === 1)) {
      return this.loadFrom(partitions.of(ids[0] ?? ''), ids, positions, follower);
    }
    return this.loadMany(ids, positions, follower);
  }

  /** The time that a record has left; undefined if there is no record. */
  remainingTtl(id: string): Promise<Ttl | undefined> {
    const partition = this.partitions.of(id);
    return this.format.remainingTtl(partition.reader, partition.locate(id));
  }

  private loadFrom(
    partition: Partition,
    ids: readonly string[],
    positions?: readonly number[],
    follower?: Follower,
  ) {
    const follow = follower?.(partition);
    const locations = ids.map((id) => this.format.locateRecord(partition.keys, id));
    const records = this.format.load(
      partition.reader,
      locations,
      positions,
      follow?.length ? follow : undefined,
    );
    return this.lease?.cover(partition, records) ?? records;
  }

  private async loadMany(
    ids: readonly string[],
    positions?: readonly number[],
    follower?: Follower,
  ) {
    const records = new Array<Stored | null>(ids.length);
    const fill = async (partition: Partition, places: number[]) => {
      const some = places.map((place) => ids[place]);
      const loaded = await this.loadFrom(partition, some, positions, follower);
      places.forEach((place, i) => (records[place] = loaded[i]));
    };
    for (let start = 0; start < ids.length; start += LOAD_WINDOW) {
      const requests: [Partition, number[]][] = [];
      const open = new Map<Partition, number[]>();
      for (let place = start; place < Math.min(ids.length, start + LOAD_WINDOW); place++) {
        const partition = this.partitions.of(ids[place]);
        let places = open.get(partition);
        if (!places || places.length === LOAD_CHUNK) {
          open.set(partition, (places = []));
          requests.push([partition, places]);
        }
        places.push(place);
      }
      await Promise.all(requests.map(([partition, places]) => fill(partition, places)));
    }
    return records;
  }
}
