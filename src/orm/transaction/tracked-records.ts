import type { Tracked } from '../../engine/transaction/buffer';
import type { Layout } from '../../records/layout';
import type { Stored } from '../../schema/codec/types';
import type { ClaimHolders } from './claim-holders';

/** What a transaction has made of a record. */
export interface RecordState {
  readonly current: Stored | null;
  /** Milliseconds to live; null for no deadline; undefined to keep the deadline. */
  readonly ttl?: number | null;
}

/** A record that a transaction has read. */
export interface TrackedRecord extends Tracked<RecordState> {
  readonly layout: Layout;
  readonly id: string;
  readonly before: Stored | null;
}

/** One entity's records in one run of a transaction, by id. */
export interface TrackedRecords {
  /** The layout when the transaction first met the entity. */
  readonly layout: Layout;
  readonly reading: Map<string, Promise<TrackedRecord>>;
  /** Those whose read has ended. */
  readonly tracked: Map<string, TrackedRecord>;
  readonly holders: ClaimHolders<TrackedRecord>;
}
