import { randomUUID } from 'node:crypto';
import { BlockAllocator } from '../../common/block-allocator';
import { RecordSet } from '../record-set';
import type { Table } from '../table';
import { advanceSequence, raiseSequence } from './id-sequence';
import { readHighestId } from './id-walk';

/** A version 7 UUID: a random one, led by the time. */
function uuid7(): string {
  const time = Math.max(Date.now(), 0).toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}

/** Makes the ids of an entity with `generate`. */
export class IdGenerator {
  private readonly sequence = new BlockAllocator(1, (count) => advanceSequence(this.table, count));

  constructor(private readonly table: Table) {}

  async next(): Promise<string> {
    return this.table.declared.generate === 'uuid' ? uuid7() : String(await this.sequence.next());
  }

  /** Moves the sequence past the ids that were given by hand, in one tenant or in any. */
  async skipTaken(tenant?: string): Promise<void> {
    const { table } = this;
    if (table.declared.generate !== 'sequence') return;
    const highest = await table.attempt((layout) => readHighestId(new RecordSet(layout, tenant)));
    await raiseSequence(table, Math.min(highest, Number.MAX_SAFE_INTEGER));
  }
}
