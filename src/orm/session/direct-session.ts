import type { InFlight } from '../../common/in-flight';
import type { Ttl } from '../../common/ttl';
import { ambientBuffer } from '../../engine/transaction/ambient';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import type { Found } from '../../query/finder';
import type { Table } from '../../records/table';
import { runOutermost } from '../transaction/run-transaction';
import { TransactionSession } from '../transaction/transaction-session';
import type { Mutation, Written } from '../write/mutation';
import { MayHaveChildren } from '../write/record-writer';
import { WriteQueue } from '../write/write-queue';
import type { EntityRuntime } from './runtime';
import type { Session, SessionSource } from './session';

/** The session in which each write commits by itself. */
export class DirectSession implements Session, SessionSource {
  readonly table: Table;
  readonly inFlight: InFlight;
  readonly inTransaction = false;
  readonly checksEveryRead = false;
  readonly direct = this;
  private readonly writes: WriteQueue;

  constructor(
    readonly runtime: EntityRuntime,
    readonly peer: (table: Table) => DirectSession,
  ) {
    this.table = runtime.table;
    this.inFlight = this.table.context.inFlight;
    this.writes = new WriteQueue(runtime);
  }

  current(): Session {
    const buffer = ambientBuffer(this.table.context);
    return buffer ? new TransactionSession(this, buffer, false) : this;
  }

  load(ids: readonly string[], select?: readonly number[]): Promise<Found> {
    return this.table.attempt((layout) =>
      layout.records.load(ids, select).then((records) => ({ layout, records, select })),
    );
  }

  first(query: unknown): Promise<Found> {
    return this.runtime.finder.find(query, 1);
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
