import type { Stored } from '../../schema/codec/types';
import { BuiltInIndex } from './index-kind';

export const ID_INDEX = 'id';

/** All of an entity's ids, in order. */
export class IdIndex extends BuiltInIndex {
  readonly name = ID_INDEX;

  unchanged(): boolean {
    return true;
  }

  members(_record: Stored, idPart: string): readonly string[] {
    return [idPart];
  }
}
