import type { Row, Stored } from '../../schema/codec/types';
import { passesFilter, type FilterCondition } from './filter';
import { NONE, type IndexKind } from './index-kind';

/** An index of any kind that has entries only for the records that pass a filter. */
export class PartialIndex implements IndexKind {
  readonly name: string;
  readonly state: IndexKind['state'];
  readonly paths: IndexKind['paths'];
  readonly folded: IndexKind['folded'];
  readonly ordered: boolean;
  readonly unique: boolean;
  readonly scopedClaims: boolean;
  readonly many: boolean;
  readonly accessPaths: IndexKind['accessPaths'];

  constructor(
    private readonly whole: IndexKind,
    readonly filter: readonly FilterCondition[],
  ) {
    this.name = whole.name;
    this.state = whole.state;
    this.paths = whole.paths;
    this.folded = whole.folded;
    this.ordered = whole.ordered;
    this.unique = whole.unique;
    this.scopedClaims = whole.scopedClaims;
    this.many = whole.many;
    this.accessPaths = whole.accessPaths;
  }

  unchanged(before: Stored, after: Stored): boolean {
    const holds = passesFilter(this.filter, after.row);
    if (holds !== passesFilter(this.filter, before.row)) return false;
    return !holds || this.whole.unchanged(before, after);
  }

  members(record: Stored, idPart: string): readonly string[] {
    return passesFilter(this.filter, record.row) ? this.whole.members(record, idPart) : NONE;
  }

  claims(row: Row): readonly string[] {
    return this.unique && passesFilter(this.filter, row) ? this.whole.claims(row) : NONE;
  }

  checkLimit(row: Row): void {
    if (passesFilter(this.filter, row)) this.whole.checkLimit(row);
  }
}
