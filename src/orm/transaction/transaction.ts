import { innermost } from '../../engine/transaction/ambient';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import type { Class } from '../../schema/types';
import { joinStructure, type Joined } from '../../structures/transaction/join';
import { RecordRepository } from '../repository/record-repository';
import type { CallScope } from '../session/call-scope';
import type { Sessions } from '../session/sessions';
import { TransactionSession } from './transaction-session';

/** What a transaction's function is given. Every read through it is checked at the commit. */
export class Transaction {
  private readonly buffer: TransactionBuffer;
  private readonly sessions: Sessions;
  private readonly scope: CallScope | undefined;

  /** @internal */
  constructor(buffer: TransactionBuffer, sessions: Sessions, scope?: CallScope) {
    this.buffer = buffer;
    this.sessions = sessions;
    this.scope = scope;
  }

  /** An entity's records in this transaction. It sees its own writes. */
  repository<T extends object>(target: Class<T>): RecordRepository<T> {
    const direct = this.sessions.sourceOf(target, this.scope);
    const current = () => new TransactionSession(direct(), innermost(this.buffer), true);
    return new RecordRepository<T>({ current });
  }

  /** A structure, or a held lock, in this transaction. It sees its own writes. */
  structure<Structure extends object>(structure: Structure): Joined<Structure> {
    const tenant = this.scope?.kind === 'tenant' ? this.scope.tenant : undefined;
    return joinStructure(structure, this.buffer, tenant) as Joined<Structure>;
  }
}
