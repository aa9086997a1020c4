import type { Id } from '../../common/id';
import { innermost } from '../../engine/transaction/ambient';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import type { Definition } from '../core/definition';
import type { Keyed } from '../core/keyed';
import { StructureTransaction } from './structure-transaction';

/** A structure, or a held lock, that `tx.structure` accepts. */
export interface Joinable {
  /** @internal Gives its view in a transaction. */
  joinTransaction(buffer: TransactionBuffer): object;
}

/**
 * What `tx.structure` gives. A view's methods mean what the structure's do, but its writes return
 * nothing, so they read nothing and cause no conflict.
 */
export abstract class StructureView<Structure> {
  /** @internal */
  protected readonly structure: Structure & { readonly definition: Definition };
  /** @internal The tenant of the transaction that gave it, if that is a scope's. */
  scope: string | undefined;
  private readonly buffer: TransactionBuffer;

  /** @internal */
  constructor(
    structure: Structure & { readonly definition: Definition },
    buffer: TransactionBuffer,
  ) {
    this.structure = structure;
    this.buffer = buffer;
  }

  /** @internal */
  protected run<T>(
    operation: string,
    id: Id,
    call: (tx: StructureTransaction) => T | Promise<T>,
    { definition }: { readonly definition: Definition } = this.structure,
  ): Promise<T> {
    const scope = this.scope ?? this.structure.definition.tenant;
    const tx = new StructureTransaction(innermost(this.buffer), definition, scope);
    return tx.run(operation, id, true, () => call(tx));
  }
}

export abstract class KeyedView<Structure extends Keyed> extends StructureView<Structure> {
  delete(id: Id): Promise<void> {
    return this.run('delete', id, (tx) => tx.clear(this.structure.buildDelete(id)));
  }
}
