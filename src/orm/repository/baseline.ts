/** What an entity held when it reached the caller, so that only the caller's changes are edits. */
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import { sameFields } from '../../schema/mapping/equality';
import type { TransientSnapshot } from '../../schema/mapping/transients';
import { pickFields } from '../../schema/mapping/undeclared';

export interface Baseline {
  /** The fields as the caller saw them, if `@AfterLoad` or an accessor changed any. */
  readonly shown: Row | undefined;
  /** The transient values, if a `@BeforeUpdate` hook could read them. */
  readonly transients: TransientSnapshot | undefined;
  /** Whether the entity still holds a transient value that an earlier save gave to the hooks. */
  readonly hasUsedTransients?: boolean;
}

/** The baseline of a new instance of `row`. `afterLoad` says that `@AfterLoad` has run on it. */
export function takeBaseline(
  layout: Layout,
  entity: object,
  row: Row,
  select: readonly number[] | undefined,
  afterLoad: boolean,
): Baseline | undefined {
  const { mapper } = layout;
  const mayDiffer = afterLoad || (select && mapper.hasSetters);
  if (!mayDiffer && !mapper.watchesTransients) return undefined;
  const stored = select ? pickFields(row, select) : row;
  const shown = mayDiffer ? mapper.read(entity, stored) : stored;
  return {
    shown: sameFields(layout.schema.fields, shown, stored, false) ? undefined : shown,
    transients: mapper.transients(entity),
  };
}
