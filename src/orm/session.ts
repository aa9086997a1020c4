import type { InFlight } from '../common/in-flight';
import { ambientBuffer } from '../engine/transaction/ambient';
import type { TransactionBuffer } from '../engine/transaction/buffer';
import { Finder, type Found } from '../query/finder';
import type { Sweeper } from '../records/expiry/sweeper';
import { IdGenerator } from '../records/ids/id-generator';
import type { Table } from '../records/table';
import type { Stored } from '../schema/codec/types';
import type { Lifecycle } from './hooks/lifecycle';
import type { Includable } from './relations/relations';
import type { DeleteRules } from './relations/rules';
import { runOutermost } from './transaction/run-transaction';
import { TransactionSession } from './transaction/transaction-session';
import type { Mutation, Written } from './write/mutation';
import { BecameParent, RecordWriter } from './write/record-writer';

/** Gives a repository the session for each call. */
export interface SessionSource {
  current(): Session;
}

/** How a repository reaches its records: directly, or through a transaction. */
export interface Session {
  readonly table: Table;
  readonly inFlight: InFlight;
  readonly ids: IdGenerator;
  readonly finder: Finder;
  readonly sweeper: Sweeper;
  readonly lifecycle: Lifecycle | undefined;
  /** The relations that `include` can fill, by property. */
  readonly includable: ReadonlyMap<string, Includable>;
  /** Whether diagnostics may show ids. */
  readonly traceIds: boolean;
  /** Whether writes wait for a commit. */
  readonly holdsWrites: boolean;
  /** Whether it refuses a read that the commit could not check, as `tx.repository` does. */
  readonly checksEveryRead: boolean;
  /** The entity's session outside any transaction, through which queries read committed data. */
  readonly direct: Session;
  /** How to reach another entity in the same way. */
  peer(table: Table): Session;
  /** One record or null for each id. */
  load(ids: readonly string[], select?: readonly number[]): Promise<Found>;
  /** The first match of a query, or no record. */
  first(query: unknown): Promise<Found>;
  /** Milliseconds left; null for no deadline; undefined if there is no record. */
  lifetime(id: string): Promise<number | null | undefined>;
  /** The ids of the records whose writes wait for a commit. */
  pendingIds(): string[];
  mutate(id: string, mutation: Mutation): Promise<Written>;
  /** Runs several calls as one step of the transaction, if there is one. */
  nest<R>(body: (session: Session) => Promise<R>): Promise<R>;
  /** Registers how to take back a change to a user's object, should its write never happen. */
  onAbort(undo: () => void): void;
}

/** What the sessions of one store share. */
export interface Peers {
  readonly rules: DeleteRules;
  readonly traceIds: boolean;
  sessionOf(table: Table): DirectSession;
}

/** The session in which each write commits by itself. */
export class DirectSession implements Session, SessionSource {
  readonly inFlight: InFlight;
  readonly ids: IdGenerator;
  readonly finder: Finder;
  readonly sweeper: Sweeper;
  readonly holdsWrites = false;
  readonly checksEveryRead = false;
  readonly direct = this;
  readonly rules: DeleteRules;
  readonly traceIds: boolean;
  private readonly writer: RecordWriter;

  constructor(
    readonly table: Table,
    private readonly peers: Peers,
    readonly lifecycle: Lifecycle | undefined = undefined,
    readonly includable: ReadonlyMap<string, Includable> = new Map(),
  ) {
    ({ rules: this.rules, traceIds: this.traceIds } = peers);
    this.inFlight = table.context.inFlight;
    this.ids = new IdGenerator(table);
    this.sweeper = table.sweeper;
    this.finder = new Finder(table, this.sweeper);
    this.writer = new RecordWriter(table, this.rules, lifecycle !== undefined);
  }

  current(): Session {
    const buffer = ambientBuffer(this.table.context);
    return buffer ? new TransactionSession(this, buffer, false) : this;
  }

  peer(table: Table): DirectSession {
    return this.peers.sessionOf(table);
  }

  /** Opens the table, and takes up the sweeping of whatever expired while no process ran. */
  async open(): Promise<void> {
    const { table, sweeper } = this;
    await table.open();
    await table.attempt((layout) => sweeper.anyExpiring(layout));
  }

  load(ids: readonly string[], select?: readonly number[]): Promise<Found> {
    return this.table.attempt((layout) =>
      layout.records
        .load(ids, select)
        .then((records: (Stored | null)[]) => ({ layout, records, select })),
    );
  }

  first(query: unknown): Promise<Found> {
    return this.finder.find(query, 1);
  }

  lifetime(id: string): Promise<number | null | undefined> {
    return this.table.attempt(({ records }) => records.remainingTtl(id));
  }

  mutate(id: string, mutation: Mutation): Promise<Written> {
    if (mutation.removes) return this.remove(id, mutation);
    return this.write(id, mutation);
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
    const { lifecycle, writer } = this;
    if (!lifecycle) return writer.mutate(id, mutation);
    return writer.mutate(id, lifecycle.screen(mutation)).then(async (written) => {
      await lifecycle.afterWrite(written);
      return written;
    });
  }

  /** A parent goes in one plan with its children. */
  private remove(id: string, mutation: Mutation): Promise<Written> {
    const withChildren = () => {
      const body = (buffer: TransactionBuffer) =>
        new TransactionSession(this, buffer, true).mutate(id, mutation);
      return runOutermost(this.table.context, body, false);
    };
    if (this.table.layout.schema.referencedBy) return withChildren();
    return this.write(id, mutation).catch((error: unknown) => {
      if (error instanceof BecameParent) return withChildren();
      throw error;
    });
  }
}
