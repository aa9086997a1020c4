import { randomUUID } from 'node:crypto';
import { ID_INDEX } from '../../indexes/kinds/ordered';
import { idOfMember } from '../../indexes/member';
import { WHOLE } from '../../indexes/btree/btree';
import type { Table } from '../table';
import { nextTick } from '../../common/timers';
import { advanceSequence, raiseSequence } from './id-sequence';

/** A version 7 UUID: a random one, led by the time. */
function uuid7(): string {
  const time = Math.max(Date.now(), 0).toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}

/** Makes the ids of an entity with `generate`. */
export class IdGenerator {
  /** The callers of this tick, who share one INCRBY. */
  private block: { size: number; last: Promise<number> } | undefined;

  constructor(private readonly table: Table) {}

  async next(): Promise<string> {
    if (this.table.declared.generate === 'uuid') return uuid7();
    const block = (this.block ??= { size: 0, last: this.takeBlock() });
    const place = ++block.size;
    return String((await block.last) - block.size + place);
  }

  /** Moves the sequence past the ids that were given by hand. */
  async skipTaken(): Promise<void> {
    if (this.table.declared.generate !== 'sequence') return;
    const highest = await this.table.attempt(async ({ shards, idType }) => {
      const lasts = shards.map((shard) => shard.index(ID_INDEX).read([WHOLE], true, 1));
      const ids = (await Promise.all(lasts)).flat().map((last) => idOfMember(idType, last));
      return Math.min(Math.max(0, ...ids.map(Number)), Number.MAX_SAFE_INTEGER);
    });
    await raiseSequence(this.table, highest);
  }

  private async takeBlock(): Promise<number> {
    await new Promise((resolve) => nextTick(resolve));
    const { size } = this.block!;
    this.block = undefined;
    return advanceSequence(this.table, size);
  }
}
