import type { InFlight } from '../../common/in-flight';
import type { Ttl } from '../../common/ttl';
import { ambientBuffer } from '../../engine/transaction/ambient';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import { AcrossFinder } from '../../query/across-finder';
import { Finder, type Found } from '../../query/finder';
import { Prefetch, type ParentLink } from '../../records/prefetch';
import type { Table } from '../../records/table';
import { runOutermost } from '../transaction/run-transaction';
import { TransactionSession } from '../transaction/transaction-session';
import type { Mutation, Written } from '../write/mutation';
import { MayHaveChildren } from '../write/record-writer';
import { WriteQueue } from '../write/write-queue';
import { firstCached, loadCached } from './cached-reads';
import { NO_SCOPE, type CallScope } from './call-scope';
import type { EntityRuntime } from './runtime';
import type { Session } from './session';
import { visible } from './visible';

/** The session in which each write commits by itself. */
export class DirectSession implements Session {
  readonly table: Table;
  readonly inFlight: InFlight;
  readonly inTransaction = false;
  readonly checksEveryRead = false;
  readonly direct = this;
  readonly tenant: string | undefined;
  readonly finder: Finder;

  constructor(
    readonly runtime: EntityRuntime,
    /** Gives each entity's session with no scope. */
    private readonly sessionOf: (table: Table) => DirectSession,
    readonly scope = NO_SCOPE,
    private readonly writes = new WriteQueue(runtime),
    readonly isFresh = false,
    readonly showsDeleted = false,
  ) {
    const { table, scoped } = runtime;
    this.table = table;
    this.inFlight = table.context.inFlight;
    this.tenant = scoped && scope.kind === 'tenant' ? scope.tenant : undefined;
    this.finder =
      scoped && scope.kind === 'across'
        ? new AcrossFinder(table, table.sweeper)
        : new Finder(table, table.sweeper, this.tenant);
  }

  /** The entity's session in a scope. Nothing keeps it, so a tenant takes no memory between calls. */
  in(scope: CallScope): DirectSession {
    if (scope === this.scope) return this;
    return new DirectSession(this.runtime, this.sessionOf, scope, this.writes);
  }

  peer(table: Table): DirectSession {
    const peer = this.sessionOf(table).in(this.scope);
    return this.isFresh || this.showsDeleted ? peer.reading(this.isFresh, this.showsDeleted) : peer;
  }

  fresh(): DirectSession {
    return this.reading(true, this.showsDeleted);
  }

  withDeleted(): DirectSession {
    return this.reading(this.isFresh, true);
  }

  /** The session for a call made now: that of the caller's transaction, if it has one. */
  current(): Session {
    const buffer = ambientBuffer(this.table.context);
    return buffer ? new TransactionSession(this, buffer, false) : this;
  }

  load(
    ids: readonly string[],
    select?: readonly number[],
    links?: readonly ParentLink[],
  ): Promise<Found> {
    const { cache } = this.runtime;
    if (cache) return loadCached(this, cache, ids, select);
    if (links) {
      return this.table.attempt(async (layout) => {
        const prefetch = new Prefetch(layout, this.tenant, select, links);
        return visible(this, { layout, records: await prefetch.load(ids), select, prefetch });
      });
    }
    return this.table.attempt((layout) =>
      layout.records
        .load(ids, select)
        .then((records) => visible(this, { layout, records, select })),
    );
  }

  first(query: unknown, links?: readonly ParentLink[]): Promise<Found> {
    const { cache, scoped } = this.runtime;
    const acrossScopes = scoped && this.tenant === undefined;
    if (cache && !acrossScopes) return firstCached(this, cache, query, links);
    return this.finder.find(query, 1, links);
  }

  remainingTtl(id: string): Promise<Ttl | undefined> {
    return this.table.attempt(({ records }) => records.remainingTtl(id));
  }

  mutate(id: string, mutation: Mutation): Promise<Written> {
    if (mutation.kind !== 'delete') return this.write(id, mutation);
    if (this.table.layout.schema.referencedBy) return this.deleteWithChildren(id, mutation);
    return this.write(id, mutation).catch((error: unknown) => {
      if (error instanceof MayHaveChildren) return this.deleteWithChildren(id, mutation);
      throw error;
    });
  }

  nest<R>(body: (session: Session) => Promise<R>): Promise<R> {
    return body(this);
  }

  pendingIds(): string[] {
    return [];
  }

  onAbort(): void {
    // Objects change only after their write has committed.
  }

  private reading(isFresh: boolean, showsDeleted: boolean): DirectSession {
    const { runtime, sessionOf, scope, writes } = this;
    return new DirectSession(runtime, sessionOf, scope, writes, isFresh, showsDeleted);
  }

  private write(id: string, mutation: Mutation): Promise<Written> {
    const { lifecycle } = this.runtime;
    const writing = this.writes.add(id, mutation);
    if (!lifecycle) return writing;
    return writing.then((written) => lifecycle.afterWrite(written).then(() => written));
  }

  /** A parent and what its delete rules change commit together, in a transaction of their own. */
  private deleteWithChildren(id: string, mutation: Mutation): Promise<Written> {
    const body = (buffer: TransactionBuffer) =>
      new TransactionSession(this, buffer, true).mutate(id, mutation);
    return runOutermost(this.table.context, body, false);
  }
}
