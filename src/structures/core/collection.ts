import type { Id } from '../../common/id';
import type { Ledger } from '../transaction/ledger';
import { listSize } from '../transaction/tracked-keys';
import { Keyed } from './keyed';
import type { StructureOptions } from './options';
import type { Holder } from './room';
import type { Raw } from './values';
import type { Write } from './write';

export const HASH: Holder = { sizer: 'hlen', finder: 'hexists', getter: 'hget' };
export const LINKED_LIST: Holder = { sizer: 'llen' };
export const PLAIN_SET: Holder = { sizer: 'scard', finder: 'sismember', getter: 'sismember' };
export const SORTED_SET: Holder = { sizer: 'zcard', finder: 'zscore', getter: 'zscore' };

/** A structure that keeps elements under each id. An id with no elements has no key. */
export abstract class Collection<Options extends StructureOptions> extends Keyed<Options> {
  /** @internal */
  protected abstract readonly holder: Holder;

  /** How many elements the id holds. */
  size(id: Id): Promise<number> {
    const { definition, holder } = this;
    return definition.read('size', id, async (ledger) => {
      const key = this.keyOf(id);
      return ledger
        ? this.sizeIn(ledger, key)
        : Number(await definition.reads.call(holder.sizer, key));
    });
  }

  /** @internal */
  protected override async existsIn(ledger: Ledger, key: string): Promise<boolean> {
    const { fields, pushed, popped } = ledger.stateOf(key);
    if (pushed.length > 0 || [...fields.values()].some((raw) => raw !== null)) return true;
    // A guard on the size fails at any change, so it is used only where removals call for it.
    if (fields.size > 0 || popped > 0) return (await this.sizeIn(ledger, key)) > 0;
    return ledger.stateOf(key).kept > 0 && super.existsIn(ledger, key);
  }

  /** @internal How many elements a key holds, as a transaction sees it. */
  protected async sizeIn(ledger: Ledger, key: string): Promise<number> {
    const { sizer, getter } = this.holder;
    const state = ledger.stateOf(key);
    const stored = state.cleared ? 0 : Number(await ledger.stored(sizer, key));
    const growths = Array.from(state.fields, async ([field, raw]) => {
      const before = state.cleared ? null : await ledger.storedField(getter!, key, field);
      return Number(raw !== null) - Number(before !== null);
    });
    return (await Promise.all(growths)).reduce((sum, one) => sum + one, listSize(state, stored));
  }

  /** @internal Gives members one value, or with null removes them. Counts those added or removed. */
  protected put(write: Write, members: readonly string[], raw: Raw | null, ledger?: Ledger) {
    return ledger ? ledger.putCounted(write, this.holder.getter!, members, raw) : write.count();
  }
}
