/** What an entity held when it reached the caller, so that only the caller's changes are edits. */
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import { sameFields } from '../../schema/mapping/equality';
import type { Snapshot } from '../../schema/mapping/transients';
import { pickFields } from '../../schema/mapping/undeclared';

export interface Baseline {
  /** The stored fields as `@AfterLoad` and getters showed them, where that is not as stored. */
  readonly shown: Row | undefined;
  /** The transient values, where a `@BeforeUpdate` hook could read them. */
  readonly transients: Snapshot | undefined;
  /** Whether it still holds a transient value that an earlier save gave to the hooks. */
  readonly repeatsInput?: boolean;
}

/** The baseline of a new instance of `row`. `afterLoad` says that `@AfterLoad` has run on it. */
export function takeBaseline(
  { mapper, schema }: Layout,
  entity: object,
  row: Row,
  select: readonly number[] | undefined,
  afterLoad: boolean,
): Baseline | undefined {
  const mayDiffer = afterLoad || (select && mapper.hasSetters);
  if (!mayDiffer && !mapper.watchesTransients) return undefined;
  const stored = select ? pickFields(row, select) : row;
  const shown = mayDiffer ? mapper.read(entity, stored) : stored;
  return {
    shown: sameFields(schema.fields, shown, stored, false) ? undefined : shown,
    transients: mapper.transients(entity),
  };
}
