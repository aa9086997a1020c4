import type { Stored } from '../../schema/codec/types';
import { BuiltInIndex, RANGE_PATH } from './index-kind';

export const ID_INDEX = 'id';

/** All of an entity's ids, in order. */
export class IdIndex extends BuiltInIndex {
  readonly name = ID_INDEX;
  readonly accessPaths = [RANGE_PATH];

  unchanged(): boolean {
    return true;
  }

  members(_record: Stored, idPart: string): readonly string[] {
    return [idPart];
  }
}
