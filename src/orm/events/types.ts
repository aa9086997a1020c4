import type { ScopeKey } from '../../common/scope-key';
import type { DataKey, IdValue } from '../../schema/markers';

type RecordEvent<T> = {
  readonly id: IdValue<T>;
  /** The record's tenant, if it had a partition key. */
  readonly scope?: ScopeKey;
  /** When it was written, by the writer's clock. */
  readonly at: Date;
};

type WithEntity<T> = RecordEvent<T> & {
  /** With `values: true`, the record after the write, or as it was when deleted. */
  readonly entity?: T;
};

/** Events that the reader had not seen were dropped, or Redis lost data. */
export type Gap = {
  readonly kind: 'gap';
  /** How many were dropped. It leaves out what cannot be counted: those that Redis lost, and a scope's. */
  readonly missed: number;
};

/** A change to a record, or a gap. */
export type EventBody<T> =
  | ({ readonly kind: 'insert' | 'delete' } & WithEntity<T>)
  | ({ readonly kind: 'update'; readonly changed: readonly DataKey<T>[] } & WithEntity<T>)
  | ({ readonly kind: 'expire' } & RecordEvent<T>)
  | Gap;

/** An event of a feed. Give its `position` as `from` to go on after it. */
export type ChangeEvent<T> = EventBody<T> & { readonly position: string };

/** An event of a consumer group. It is delivered again unless `ack` is called in time. */
export type GroupEvent<T> = EventBody<T> & { ack(): Promise<void> };

export interface EventsOptions {
  /** `'now'` (the default), `'start'` for the oldest event that is kept, or an event's `position`. */
  from?: string;
  /** Ends the iteration. */
  signal?: AbortSignal;
}

export interface ConsumeOptions {
  /** The consumers of one group share its events between them. */
  group: string;
  /** This consumer's name in Redis's own reports. */
  consumer?: string;
  /** Where a group that does not exist yet begins. The default is `'now'`. */
  from?: 'now' | 'start';
  /** Seconds after which an event that is not acknowledged is delivered again. The default is 30. */
  claimAfter?: number;
  /** Ends the iteration. */
  signal?: AbortSignal;
}

export interface ConsumerGroup {
  readonly name: string;
  /** The tenant whose scope made it. A group that reads every tenant has none. */
  readonly scope?: ScopeKey;
  /** How many events the group has yet to acknowledge, in all partitions. */
  readonly unacknowledged: number;
}

/** Events from a starting point on. It waits for more until it is aborted or its store closes. */
export interface EventFeed<T> extends AsyncIterable<ChangeEvent<T>> {
  /** The position after the last event that it gave, or else its starting point. */
  readonly position: string;
}
