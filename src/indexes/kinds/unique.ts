import { escapeLevel } from '../../engine/keys/escape';
import { fold } from '../../schema/codec/sortable-text';
import type { Row, Stored } from '../../schema/codec/types';
import { scalarType } from '../../schema/field-types/registry';
import { valueAt } from '../../schema/paths';
import type { FieldType } from '../../schema/types';
import { NONE, RANGE_PATH, type AccessPath, type LookupPath } from './index-kind';
import { OrderedIndex } from './ordered';

/** Encodes one field's value as a colon-separated level of a claim's key. */
function claimLevel(type: FieldType, value: unknown, folded: boolean): string {
  if (typeof value === 'string') return escapeLevel(folded ? fold(value) : value);
  const text = scalarType(type)?.claimText?.(value);
  return text === undefined ? String(value) : escapeLevel(text);
}

/** An index whose values have one owner each. Unless it is declared unordered, it has members too. */
export class UniqueIndex extends OrderedIndex {
  override readonly unique = true;
  override readonly ordered: boolean = this.schema.ordered;
  private readonly lookup: LookupPath = {
    kind: 'lookup',
    claimFor: (values) => {
      const { paths, folded } = this;
      const first = Number(this.scoped);
      return values
        .map((value, i) => claimLevel(paths[first + i].type, value, folded[first + i]))
        .join(':');
    },
  };
  override readonly accessPaths: readonly AccessPath[] = this.ordered
    ? [this.lookup, RANGE_PATH]
    : [this.lookup];

  override members(record: Stored, idPart: string): readonly string[] {
    return this.ordered ? super.members(record, idPart) : NONE;
  }

  /** A row with null in any indexed field has no claim, so nulls never conflict. */
  override claims(row: Row): readonly string[] {
    const { paths, arrayAt, folded } = this;
    const levels: string[] = [];
    const first = this.scoped && !this.scopedClaims ? 1 : 0;
    for (let i = first; i < paths.length; i++) {
      const path = paths[i];
      const value = path.many ? '' : valueAt(row, path);
      if (value === undefined || value === null) return NONE;
      levels.push(claimLevel(path.type, value, folded[i]));
    }
    if (arrayAt < 0) return levels.length === 1 ? levels : [levels.join(':')];
    const { type } = paths[arrayAt];
    const claims = this.elements(row).map((value) =>
      levels.with(arrayAt - first, claimLevel(type, value, folded[arrayAt])).join(':'),
    );
    return [...new Set(claims)];
  }
}
