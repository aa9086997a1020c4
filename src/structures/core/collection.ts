import type { Id } from '../../common/id';
import type { StructureTransaction } from '../transaction/structure-transaction';
import { listSize } from '../transaction/tracked-keys';
import type { CollectionType } from './capacity-guard';
import { Keyed } from './keyed';
import type { StructureOptions } from './options';
import type { RawValue } from './values';
import type { StructureWrite } from './write';

export const HASH_TYPE: CollectionType = {
  sizeCommand: 'hlen',
  existsCommand: 'hexists',
  getCommand: 'hget',
};
export const LIST_TYPE: CollectionType = { sizeCommand: 'llen' };
export const SET_TYPE: CollectionType = {
  sizeCommand: 'scard',
  existsCommand: 'sismember',
  getCommand: 'sismember',
};
export const SORTED_SET_TYPE: CollectionType = {
  sizeCommand: 'zcard',
  existsCommand: 'zscore',
  getCommand: 'zscore',
};

/** A structure that keeps elements under each id. An id with no elements has no key. */
export abstract class Collection<Options extends StructureOptions> extends Keyed<Options> {
  /** @internal */
  protected abstract readonly collectionType: CollectionType;

  /** How many elements the id holds. */
  size(id: Id): Promise<number> {
    const { definition, collectionType } = this;
    return definition.read('size', id, async (tx) => {
      const key = this.keyOf(id);
      return tx
        ? this.sizeIn(tx, key)
        : Number(await definition.reads.call(collectionType.sizeCommand, key));
    });
  }

  /** @internal */
  protected override async existsIn(tx: StructureTransaction, key: string): Promise<boolean> {
    const { fields, pushed, popped } = tx.stateOf(key);
    if (pushed.length > 0 || fields.entries().some(([, raw]) => raw !== null)) return true;
    // A guard on the size fails at any change, so read the size only after removals.
    if (!fields.empty || popped > 0) return (await this.sizeIn(tx, key)) > 0;
    return tx.stateOf(key).kept > 0 && super.existsIn(tx, key);
  }

  /** @internal How many elements a key holds, as a transaction sees it. */
  protected async sizeIn(tx: StructureTransaction, key: string): Promise<number> {
    const { sizeCommand, getCommand } = this.collectionType;
    const state = tx.stateOf(key);
    const stored = state.cleared ? 0 : Number(await tx.stored(sizeCommand, key));
    const growths = state.fields.entries().map(async ([field, raw]) => {
      const before = state.cleared ? null : await tx.storedField(getCommand!, key, field);
      return Number(raw !== null) - Number(before !== null);
    });
    return (await Promise.all(growths)).reduce((sum, one) => sum + one, listSize(state, stored));
  }

  /**
   * @internal Commits or buffers a write that sets members to `raw`, or removes them if it is null.
   * Gives the number added or removed.
   */
  protected put(
    write: StructureWrite,
    members: readonly string[],
    raw: RawValue | null,
    tx?: StructureTransaction,
  ) {
    return tx
      ? tx.putCounted(write, this.collectionType.getCommand!, members, raw)
      : write.commitAndSum();
  }
}
