/** Tells from INFO when enough keys have been evicted for a search for their leftovers to pay. */
import { monotonicNow } from '../../common/timers';
import type { Context } from '../../engine/context';
import { readInfo } from '../../redis/info';

/**
 * A search is due once a server has evicted this share of its keys that have a TTL. That bounds both
 * the leftovers and the cost: all entities together test eight records for each eviction.
 */
export const EVICTED_SHARE = 1 / 8;

/** How long a reading is reused. A small server turns its keys over sooner. */
const MIN_AGE_MS = 5;
const MAX_AGE_MS = 500;
const CAP_BYTES_PER_MS = 1024 * 1024;
/** The fastest that writers are taken to fill a server's free memory. */
const FREE_BYTES_PER_MS = 128 * 1024;
const DATABASES = Array.from({ length: 16 }, (_, number) => `db${number}`);

/** How many keys each server has evicted, by its run id. */
export type EvictedCounts = Readonly<Record<string, number>>;

interface ServerReading {
  readonly id: string;
  readonly evicted: number;
  /** How many of its keys have a TTL. */
  readonly volatile: number;
  /** Its `maxmemory`, which is infinite if it has none. */
  readonly cap: number;
}

/** What the servers have evicted so far. */
export class Evictions {
  constructor(
    /** The servers that have evicted keys, or are over half full. */
    readonly servers: readonly ServerReading[],
    /** Some server may evict, and does not say how much. */
    readonly hidden: boolean,
    /** For how many milliseconds it may be reused. */
    readonly maxAge = MAX_AGE_MS,
  ) {}

  get counts(): EvictedCounts {
    return Object.fromEntries(this.servers.map(({ id, evicted }) => [id, evicted]));
  }

  get smallestCap(): number {
    return Math.min(...this.servers.map(({ cap }) => cap));
  }

  /** Whether some server has evicted `EVICTED_SHARE` of its keys since it had these counts. */
  manySince(counts: EvictedCounts | undefined): boolean {
    return this.servers.some(({ id, evicted, volatile }) => {
      const before = counts?.[id] ?? 0;
      // CONFIG RESETSTAT starts the count again.
      return (evicted < before ? evicted : evicted - before) > volatile * EVICTED_SHARE;
    });
  }
}

async function readEvictions({ connection, policy, eviction }: Context): Promise<Evictions> {
  if (policy.eviction === 'never') return new Evictions([], false);
  const servers: ServerReading[] = [];
  let hidden = false;
  let maxAge = MAX_AGE_MS;
  for (const [position, info] of (await readInfo(connection, 'default')).entries()) {
    const number = (name: string) => Number(info?.get(name));
    const [evicted, cap] = [number('evicted_keys'), number('maxmemory') || Infinity];
    const used = number('used_memory') || 0;
    const age = Math.max(cap / CAP_BYTES_PER_MS, (cap - used) / FREE_BYTES_PER_MS, MIN_AGE_MS);
    maxAge = Math.min(maxAge, age);
    if (!info || Number.isNaN(evicted)) hidden = true;
    else if (evicted > 0 || used > cap / 2) {
      const sizes = DATABASES.map((db) => /expires=(\d+)/.exec(info.get(db) ?? '')?.[1] ?? 0);
      const volatile = sizes.reduce<number>((sum, size) => sum + Number(size), 0);
      const id = info.get('run_id')?.slice(0, 8) ?? String(position);
      servers.push({ id, evicted, volatile, cap });
    }
  }
  return new Evictions(servers, hidden && (await eviction.possible()), maxAge);
}

/** Shares one recent reading among the sweepers of a store. */
export class EvictionMeter {
  private reading: Promise<Evictions> | undefined;
  private staleAt = 0;

  constructor(private readonly context: Context) {}

  forget(): void {
    this.reading = undefined;
  }

  read(): Promise<Evictions> {
    if (this.reading && monotonicNow() < this.staleAt) return this.reading;
    this.staleAt = monotonicNow() + MAX_AGE_MS;
    return (this.reading = readEvictions(this.context).then((evictions) => {
      this.staleAt = monotonicNow() + evictions.maxAge;
      return evictions;
    }));
  }
}
