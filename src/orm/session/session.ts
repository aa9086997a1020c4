import type { CallRunner } from '../../common/in-flight';
import type { Ttl } from '../../common/ttl';
import type { Finder, Found } from '../../query/finder';
import type { ParentLink } from '../../records/prefetch';
import type { Table } from '../../records/table';
import type { Mutation, Written } from '../write/mutation';
import type { CallScope } from './call-scope';
import type { EntityRuntime } from './runtime';

/** Gives a repository the session for each call. */
export interface SessionSource {
  current(): Session;
}

/** How a repository reads and writes its records: directly, or through a transaction. */
export interface Session {
  readonly runtime: EntityRuntime;
  readonly table: Table;
  /** A shared entity's session has one too, for the entities that its relations lead to. */
  readonly scope: CallScope;
  /** The tenant of its records. Undefined for a shared entity, and across scopes. */
  readonly tenant: string | undefined;
  /** Runs queries on the committed records of its scope. */
  readonly finder: Finder;
  /** The calls that closing the store, or ending the transaction, waits for. */
  readonly inFlight: CallRunner;
  readonly inTransaction: boolean;
  /** Whether it refuses a read that the commit could not check, as `tx.repository` does. */
  readonly checksEveryRead: boolean;
  /** Whether its reads by id, and those of its peers, find soft-deleted records. */
  readonly showsDeleted: boolean;
  /** The entity's session outside any transaction, through which queries read committed data. */
  readonly direct: Session;
  /** Another entity's session of the same kind, in the same scope. */
  peer(table: Table): Session;
  /** The same session, but it and its peers read from Redis and not from a cache. */
  fresh(): Session;
  /** The same session, with `showsDeleted`. */
  withDeleted(): Session;
  /** One record or null for each id. The parents of `links` may come with them. */
  load(
    ids: readonly string[],
    select?: readonly number[],
    links?: readonly ParentLink[],
  ): Promise<Found>;
  /** The first match of a query, or no record. */
  first(query: unknown, links?: readonly ParentLink[]): Promise<Found>;
  /** Undefined if there is no record. */
  remainingTtl(id: string): Promise<Ttl | undefined>;
  /** The ids of the records whose writes wait for a commit. */
  pendingIds(): string[];
  mutate(id: string, mutation: Mutation): Promise<Written>;
  /** Runs several calls as a nested transaction, if there is a transaction. */
  nest<R>(body: (session: Session) => Promise<R>): Promise<R>;
  /** Registers how to take back a change to a user's object, should its write never happen. */
  onAbort(undo: () => void): void;
}
