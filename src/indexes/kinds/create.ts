import type { Policy } from '../../common/policy';
import type { EntitySchema, IndexSchema } from '../../schema/types';
import { DeadlineIndex } from './deadline';
import { filterOf } from './filter';
import { IdIndex } from './id';
import type { IndexKind } from './index-kind';
import { OrderedIndex } from './ordered';
import { PartialIndex } from './partial';
import { TextIndex } from './text';
import { UniqueIndex } from './unique';

/** The indexes that every entity has. */
export const BUILT_IN_INDEXES: readonly IndexKind[] = [new IdIndex(), new DeadlineIndex()];

/** Builds the `IndexKind` that implements a declared index. */
export function createIndex(entity: EntitySchema, index: IndexSchema, policy: Policy): IndexKind {
  const Kind = index.text ? TextIndex : index.unique ? UniqueIndex : OrderedIndex;
  const [whole, filter] = [new Kind(entity, index, policy), filterOf(entity, index)];
  return filter.length > 0 ? new PartialIndex(whole, filter) : whole;
}
