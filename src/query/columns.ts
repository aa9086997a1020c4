import type { Layout } from '../records/layout';
import type { EntitySchema } from '../schema/types';
import { QuerySchema } from './query-schema';

/** A `QuerySchema` together with the layout that it was made from. */
export class Columns extends QuerySchema {
  constructor(
    readonly layout: Layout,
    declared: EntitySchema,
  ) {
    super(layout, declared, layout.owner?.model);
  }
}
