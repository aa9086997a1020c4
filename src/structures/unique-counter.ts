import type { Id } from '../common/id';
import type { WriteOptions } from '../common/ttl';
import type { Predicate } from '../engine/commit/call';
import type { TransactionBuffer } from '../engine/transaction/buffer';
import { wrongType } from '../redis/connection';
import { isNil } from '../redis/replies';
import type { CollectionType } from './core/capacity-guard';
import type { StructureKind } from './core/declaration';
import type { Definition } from './core/definition';
import { Keyed } from './core/keyed';
import { checkedList, MEMBER_RULES, type MemberOptions } from './core/options';
import { memberCodecOf, type MemberCodec } from './core/values';
import type { StructureWrite } from './core/write';
import type { StructureTransaction } from './transaction/structure-transaction';
import { KeyedView } from './transaction/view';

export const UNIQUE_COUNTER: StructureKind<MemberOptions> = {
  name: 'uniqueCounter',
  rules: MEMBER_RULES,
  deadlines: ['ttl'],
  indivisible: 'Redis counts and merges several ids only within one hashtag',
};

const HYPERLOGLOG_TYPE: CollectionType = { sizeCommand: 'pfcount' };
/** The most ids in one count or merge: over a year of days. */
const MAX_SKETCHES = 400;
/** Reading one sketch costs about as much as writing this many elements. */
const SKETCH_EFFORT = 50;

/** An estimate of how many distinct members each id has seen, in at most 12 KB (HyperLogLog). */
export class UniqueCounter<T> extends Keyed<MemberOptions> {
  private readonly codec: MemberCodec<T>;

  /** @internal */
  constructor(definition: Definition<MemberOptions>) {
    super(definition);
    this.codec = memberCodecOf(definition);
  }

  /** Counts a member. */
  add(id: Id, member: T, options?: WriteOptions): Promise<void> {
    return this.definition.write('add', id, (tx) => this.addMembers(id, [member], options, tx));
  }

  /** Counts members in one step. */
  addMany(id: Id, members: readonly T[], options?: WriteOptions): Promise<void> {
    return this.definition.write('addMany', id, (tx) => this.addMembers(id, members, options, tx));
  }

  /** The distinct members of one id, or of several together. The standard error is 0.81%. */
  count(id: Id, ...others: Id[]): Promise<number> {
    const { reads, context } = this.definition;
    return this.definition.run('count', id, async () => {
      const keys = this.keysOf([id, ...others]);
      // The read script declares one key for each read, so several keys need a plain command.
      return Number(
        await (keys.length > 1
          ? context.connection.call('pfcount', keys)
          : reads.call('pfcount', keys[0])),
      );
    });
  }

  /** Adds all that the `sources` have seen to an id, and gives its new count. */
  merge(id: Id, sources: readonly Id[], options?: WriteOptions): Promise<number> {
    return this.definition.writeOutsideTransaction('merge', id, () => {
      const keys = this.keysOf(sources);
      const write = this.write(id)
        .guardKey(HYPERLOGLOG_TYPE)
        .addEffort(keys.length * SKETCH_EFFORT);
      for (const key of keys) write.guardKey(HYPERLOGLOG_TYPE, 0, key);
      write.run(
        'PFMERGE',
        keys.map((key) => ({ key })),
      );
      return write
        .setTtl(this.definition.ttlForWrite(options))
        .runForReply('PFCOUNT')
        .commitAndSum();
    });
  }

  /** @internal */
  joinTransaction(buffer: TransactionBuffer): JoinedUniqueCounter<T> {
    return new JoinedUniqueCounter(this, buffer);
  }

  /** @internal */
  async addMembers(
    id: Id,
    members: readonly T[],
    options?: WriteOptions,
    tx?: StructureTransaction,
  ) {
    const write = this.write(id);
    if (tx) {
      // Use a guard, so that a key of another type fails the whole transaction.
      this.addTo(write.guardKey(HYPERLOGLOG_TYPE), members, options);
      return tx.put(write, members.length > 0 ? [''] : [], '1');
    }
    // An empty PFADD checks the type cheaply; a guard's PFCOUNT would read every register.
    const isSketch = { read: { name: 'PFADD', key: write.key }, min: 0, max: 1 };
    const replies = await this.addTo(write, members, options, isSketch).commit();
    if (replies.some(isNil)) throw wrongType(write.key);
  }

  private addTo(
    write: StructureWrite,
    members: readonly T[],
    options?: WriteOptions,
    when?: Predicate,
  ): StructureWrite {
    const texts = this.codec.distinct(members);
    const ttlMs = this.definition.ttlForWrite(options);
    return texts.length > 0 ? write.runChunked('PFADD', texts, when).setTtl(ttlMs, when) : write;
  }

  private keysOf(ids: readonly Id[]): string[] {
    return checkedList(this.definition.label, 'ids', ids, MAX_SKETCHES).map((id) => this.keyOf(id));
  }
}

/** A unique counter in a transaction. */
export class JoinedUniqueCounter<T> extends KeyedView<UniqueCounter<T>> {
  add(id: Id, member: T, options?: WriteOptions): Promise<void> {
    return this.run('add', id, (tx) => this.structure.addMembers(id, [member], options, tx));
  }
}
