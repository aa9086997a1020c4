import type { Id } from '../../schema/types';
import { Keyed } from './keyed';
import type { StructureOptions } from './options';
import type { Holder } from './room';

export const HASH: Holder = { sizer: 'hlen', finder: 'hexists' };
export const LINKED_LIST: Holder = { sizer: 'llen' };
export const PLAIN_SET: Holder = { sizer: 'scard', finder: 'sismember' };
export const SORTED_SET: Holder = { sizer: 'zcard', finder: 'zscore' };

/** A structure that keeps elements under each id. An id with no elements has no key. */
export abstract class Collection<Options extends StructureOptions> extends Keyed<Options> {
  /** @internal */
  protected abstract readonly holder: Holder;

  /** How many elements the id holds. */
  size(id: Id): Promise<number> {
    const { definition, holder } = this;
    return definition.run('size', id, async () =>
      Number(await definition.reads.call(holder.sizer, this.keyOf(id))),
    );
  }
}
