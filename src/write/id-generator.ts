import { randomUUID } from 'node:crypto';
import { remedy } from '../commit/committer';
import { Plan, readCell } from '../commit/plan';
import { LimitError } from '../errors';
import { ID_INDEX } from '../indexes/index-codec';
import { idOfMember } from '../indexes/member';
import { WHOLE } from '../indexes/ordered-index';
import type { Table } from '../table/table';

/** A version 7 UUID: a random one, led by the time. */
function uuid7(): string {
  const time = Date.now().toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}

/** Makes the ids of an entity with `generate`. */
export class IdGenerator {
  private readonly slot: string;
  private readonly key: string;
  /** The callers of this tick, who share one INCRBY. */
  private block: { size: number; last: Promise<number> } | undefined;

  constructor(private readonly table: Table) {
    this.slot = table.context.keyspace.slot(table.declared.name);
    this.key = `${this.slot}meta:sequence`;
  }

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
    const { key } = this;
    const when = { read: readCell({ key }), min: 0, max: highest };
    const plan = new Plan(this.slot).run({ name: 'SET', key, args: [String(highest)], when });
    await this.table.context.committer.commit(plan);
  }

  private async takeBlock(): Promise<number> {
    await new Promise((resolve) => process.nextTick(resolve));
    const { size } = this.block!;
    this.block = undefined;
    const { key, table } = this;
    const exhausted = () => {
      throw new LimitError(`The sequence of ${table.declared.name} has run out of safe integers.`);
    };
    const plan = new Plan(this.slot)
      .expect({ read: readCell({ key }), min: 0, max: Number.MAX_SAFE_INTEGER - size }, exhausted)
      .run({ name: 'INCRBY', key, args: [String(size)], reply: true });
    plan.locks.push(key);
    const { refusals, replies } = await table.context.committer.commit(plan);
    await remedy(refusals);
    return Number(replies[0]);
  }
}
