import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';

/**
 * For each unique value, the records that have held it at any point of a transaction. Rows are
 * indexed at the next lookup, so a transaction that makes none pays only for a list.
 */
export class ClaimHolders<Holder> {
  private readonly pending: [Holder, Row][] = [];
  private byClaim: Map<string, Set<Holder>> | undefined;

  constructor(private readonly layout: Layout) {}

  add(holder: Holder, row: Row | undefined): void {
    if (row) this.pending.push([holder, row]);
  }

  /** The records that may hold a value of the named index. The caller checks which still does. */
  candidates(indexName: string, value: string): Holder[] {
    const byClaim = (this.byClaim ??= new Map<string, Set<Holder>>());
    for (const [holder, row] of this.pending.splice(0)) {
      for (const index of this.layout.indexes) {
        for (const claim of index.claims(row)) {
          const key = `${index.name}:${claim}`;
          byClaim.set(key, (byClaim.get(key) ?? new Set<Holder>()).add(holder));
        }
      }
    }
    return [...(byClaim.get(`${indexName}:${value}`) ?? [])];
  }
}
