import type { Prefetch } from '../records/prefetch';

/** A stream of sort keys, in order. `take` returns fewer than `count` only at the end. */
export interface KeyStream {
  /** A caller that will load the keys' records gives a `prefetch`, so that they may come with the keys. */
  take(count: number, prefetch?: Prefetch): Promise<string[]>;
}

/** Streams keys that are already in memory and sorted. */
export function listStream(keys: readonly string[], start = 0): KeyStream {
  let next = start;
  return { take: (count) => Promise.resolve(keys.slice(next, (next += count))) };
}

/** Streams what `read` gives in batches of any size, until it gives undefined. */
export function batchStream(
  read: (wanted: number, prefetch?: Prefetch) => Promise<string[] | undefined>,
): KeyStream {
  let ready: string[] = [];
  let next = 0;
  let ended = false;
  return {
    async take(count, prefetch) {
      while (!ended && ready.length - next < count) {
        const more = await read(count - (ready.length - next), prefetch);
        if (more) [ready, next] = [ready.slice(next).concat(more), 0];
        else ended = true;
      }
      return ready.slice(next, (next = Math.min(next + count, ready.length)));
    },
  };
}

/** The most keys that a merge holds, however many streams it has. */
const MERGE_BUFFER = 8192;
/** The most records that a merge prefetches beyond those asked for. More cost more than a round trip. */
const MAX_SURPLUS = 32;

/** Merges sorted streams, and drops duplicate keys. */
class MergedStream implements KeyStream {
  private readonly sources: { stream: KeyStream; keys: string[]; ended: boolean }[];
  private ready: string[] = [];

  constructor(
    streams: KeyStream[],
    private readonly reverse: boolean,
  ) {
    this.sources = streams.map((stream) => ({ stream, keys: [], ended: false }));
  }

  async take(count: number, prefetch?: Prefetch): Promise<string[]> {
    const pending = () => this.sources.some((source) => !source.ended || source.keys.length > 0);
    while (this.ready.length < count && pending()) await this.advance(count, prefetch);
    return this.ready.splice(0, count);
  }

  private async advance(count: number, prefetch: Prefetch | undefined): Promise<void> {
    const { sources, reverse } = this;
    const share = Math.max(4, Math.min(count, Math.floor(MERGE_BUFFER / sources.length)));
    const low = sources.filter((source) => !source.ended && source.keys.length * 2 < share);
    const pays = low.length * share - count <= MAX_SURPLUS;
    await Promise.all(
      low.map(async (source) => {
        const keys = await source.stream.take(share, pays ? prefetch : undefined);
        source.keys.push(...keys);
        source.ended = keys.length < share;
      }),
    );
    // Keys up to the earliest of the streams' last buffered keys are final: none can come before.
    const lasts = sources.flatMap(({ keys, ended }) => (ended ? [] : keys.slice(-1))).sort();
    const bound = lasts.at(reverse ? -1 : 0);
    const isPast = (key: string) => bound !== undefined && (reverse ? key < bound : key > bound);
    const settled = sources.flatMap(({ keys }) => {
      const past = keys.findIndex(isPast);
      return keys.splice(0, past < 0 ? keys.length : past);
    });
    const sorted = [...new Set(settled)].sort();
    this.ready = this.ready.concat(reverse ? sorted.reverse() : sorted);
  }
}

export function mergeStreams(streams: KeyStream[], reverse: boolean): KeyStream {
  return streams.length === 1 ? streams[0] : new MergedStream(streams, reverse);
}
