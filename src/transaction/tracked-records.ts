import type { Stored } from '../codec/types';
import type { Layout } from '../table/layout';

/** A record that a transaction has read, and what it has made of it. */
export interface Tracked {
  readonly layout: Layout;
  readonly id: string;
  readonly before: Stored | null;
  current: Stored | null;
  /** Milliseconds to live; null for no deadline; undefined to keep the deadline. */
  ttl?: number | null;
}

/** One entity's records in one run of a transaction, by id. */
export interface TrackedRecords {
  /** The layout when the transaction first met the entity. */
  readonly layout: Layout;
  readonly reading: Map<string, Promise<Tracked>>;
  /** Those whose read has ended. */
  readonly tracked: Map<string, Tracked>;
}
