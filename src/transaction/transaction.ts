import type { Context } from '../context';
import { ConflictError } from '../errors';
import { backoff } from '../redis/backoff';
import { RecordRepository } from '../repository/record-repository';
import type { Session } from '../repository/session';
import type { Class } from '../schema/types';
import { joinStructure, type Joined } from '../structures/joined/join';
import { Ledger } from '../structures/joined/ledger';
import { StaleRecord, StaleSchema } from '../table/stale';
import { rerunInLine } from './rerun-lines';
import { TransactionSession } from './transaction-session';
import { UnitOfWork } from './unit-of-work';

/** What a transaction's function works through. */
export class Transaction {
  /** @internal */
  readonly work: UnitOfWork;
  private readonly sessionOf: (target: Class) => Session;
  private readonly sessions = new Map<Session, TransactionSession>();
  private ledger: Ledger | undefined;

  /** @internal */
  constructor(context: Context, sessionOf: (target: Class) => Session) {
    this.work = new UnitOfWork(context);
    this.sessionOf = sessionOf;
  }

  /** An entity's records in this transaction. It sees its own writes. */
  repository<T extends object>(target: Class<T>): RecordRepository<T> {
    return new RecordRepository<T>(this.join(this.sessionOf(target)));
  }

  /** A structure, or a held lock, in this transaction. It sees its own writes. */
  structure<Structure extends object>(structure: Structure): Joined<Structure> {
    return joinStructure(structure, (this.ledger ??= new Ledger(this.work))) as Joined<Structure>;
  }

  /** @internal */
  join(direct: Session): TransactionSession {
    let session = this.sessions.get(direct);
    if (!session) this.sessions.set(direct, (session = new TransactionSession(direct, this.work)));
    return session;
  }

  /** @internal */
  async refresh(): Promise<void> {
    for (const { table, layout } of this.sessions.values()) await table.refresh(layout);
  }
}

function isStale(error: unknown): boolean {
  return error instanceof StaleRecord || error instanceof StaleSchema;
}

async function runOnce<R>(tx: Transaction, body: (tx: Transaction) => R | Promise<R>): Promise<R> {
  const { work } = tx;
  let result: R;
  try {
    result = await body(tx);
    await work.gate.end();
  } catch (error) {
    await work.gate.close();
    // Reads from different moments may not fit together, so its error counts only if they hold.
    await work.verify().catch((stale: unknown) => {
      if (isStale(stale)) throw stale;
    });
    throw error;
  }
  await work.commit();
  return result;
}

/** Runs a function until what it read still holds when its writes commit. */
export async function runTransaction<R>(
  context: Context,
  sessionOf: (target: Class) => Session,
  body: (tx: Transaction) => R | Promise<R>,
): Promise<R> {
  const { maxAttempts } = context.policy;
  let lostOn: string | undefined;
  for (let attempt = 1; attempt <= maxAttempts; attempt++) {
    if (attempt > 1) await backoff(attempt - 1, 100);
    const tx = new Transaction(context, sessionOf);
    try {
      const run = () => runOnce(tx, body);
      return await (lostOn === undefined ? run() : rerunInLine(context, lostOn, run));
    } catch (error) {
      tx.work.abort();
      if (!isStale(error)) throw error;
      if (error instanceof StaleRecord) lostOn = error.record;
      else await tx.refresh();
    }
  }
  throw new ConflictError(
    `Other writers changed what a transaction read, on each of its ${maxAttempts} runs; try again, or raise policy.maxAttempts.`,
  );
}
