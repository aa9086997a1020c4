import type { Id } from '../common/id';
import type { WriteOptions } from '../common/ttl';
import type { TransactionBuffer } from '../engine/transaction/buffer';
import { Collection, SET_TYPE } from './core/collection';
import type { StructureKind } from './core/declaration';
import type { Definition } from './core/definition';
import { iteratePages } from './core/iterate-pages';
import { checkedList, MEMBER_RULES, type MemberOptions } from './core/options';
import type { Reads } from './core/reads';
import { memberCodecOf, type MemberCodec } from './core/values';
import type { StructureWrite } from './core/write';
import { intersect, scanAll, subtract, union } from './set-algebra';
import type { StructureTransaction } from './transaction/structure-transaction';
import { KeyedView } from './transaction/view';

export const SET: StructureKind<MemberOptions> = {
  name: 'set',
  rules: MEMBER_RULES,
  deadlines: ['ttl'],
};

type SetOperation = (reads: Reads, keys: readonly string[]) => AsyncGenerator<string[]>;

/** The most sets in one operation. */
const MAX_SETS = 100;

/** Distinct members for each id, in no order. */
export class SetStructure<T> extends Collection<MemberOptions> {
  /** @internal */
  readonly codec: MemberCodec<T>;
  /** @internal */
  protected readonly collectionType = SET_TYPE;

  /** @internal */
  constructor(definition: Definition<MemberOptions>) {
    super(definition);
    this.codec = memberCodecOf(definition);
  }

  /** Adds a member, and says whether it is new. */
  add(id: Id, member: T, options?: WriteOptions): Promise<boolean> {
    return this.definition.write(
      'add',
      id,
      async (tx) => (await this.addAll(id, [member], options, tx)) > 0,
    );
  }

  /** Adds members in one step, and gives the number of new ones. */
  addMany(id: Id, members: readonly T[], options?: WriteOptions): Promise<number> {
    return this.definition.write('addMany', id, (tx) => this.addAll(id, members, options, tx));
  }

  /** Removes a member, and says whether it was there. */
  remove(id: Id, member: T): Promise<boolean> {
    return this.definition.write('remove', id, async (tx) => {
      const text = this.codec.encode(member);
      return (await this.put(this.buildRemove(id, text), [text], null, tx)) > 0;
    });
  }

  has(id: Id, member: T): Promise<boolean> {
    return this.definition.read('has', id, (tx) => this.contains(id, member, tx));
  }

  /** Every member. */
  members(id: Id): Promise<T[]> {
    return this.collect('members', scanAll, [id]);
  }

  /** The members that are in every one of the sets. */
  intersection(id: Id, ...others: Id[]): Promise<T[]> {
    return this.collect('intersection', intersect, [id, ...others]);
  }

  /** The members of the first set that are in none of the others. */
  difference(id: Id, ...others: Id[]): Promise<T[]> {
    return this.collect('difference', subtract, [id, ...others]);
  }

  /** The members that are in any of the sets. */
  union(id: Id, ...others: Id[]): Promise<T[]> {
    return this.collect('union', scanAll, [id, ...others]);
  }

  /** `members`, in bounded memory. */
  iterate(id: Id): AsyncGenerator<T, void> {
    return this.stream('iterate', scanAll, [id]);
  }

  /** `intersection`, in bounded memory. */
  iterateIntersection(id: Id, ...others: Id[]): AsyncGenerator<T, void> {
    return this.stream('iterateIntersection', intersect, [id, ...others]);
  }

  /** `difference`, in bounded memory. */
  iterateDifference(id: Id, ...others: Id[]): AsyncGenerator<T, void> {
    return this.stream('iterateDifference', subtract, [id, ...others]);
  }

  /** `union`, in bounded memory. */
  iterateUnion(id: Id, ...others: Id[]): AsyncGenerator<T, void> {
    return this.stream('iterateUnion', union, [id, ...others]);
  }

  /** @internal */
  joinTransaction(buffer: TransactionBuffer): JoinedSet<T> {
    return new JoinedSet(this, buffer);
  }

  /** @internal */
  async contains(id: Id, member: T, tx?: StructureTransaction): Promise<boolean> {
    const text = this.codec.encode(member);
    return Number(await this.fetch('sismember', this.keyOf(id), text, tx)) > 0;
  }

  /** @internal */
  buildAdd(id: Id, texts: readonly string[], options?: WriteOptions): StructureWrite {
    const ttlMs = this.definition.ttlForWrite(options);
    const write = this.write(id).guardKey(SET_TYPE, texts);
    return texts.length > 0 ? write.runChunked('SADD', texts).setTtl(ttlMs) : write;
  }

  /** @internal */
  buildRemove(id: Id, text: string): StructureWrite {
    return this.write(id).guardKey(SET_TYPE).runForReply('SREM', [text]).markFreeing();
  }

  private addAll(id: Id, members: readonly T[], options?: WriteOptions, tx?: StructureTransaction) {
    const texts = this.codec.distinct(members);
    return this.put(this.buildAdd(id, texts, options), texts, '1', tx);
  }

  private keysOf(ids: Id[]): string[] {
    return checkedList(this.definition.label, 'ids', ids, MAX_SETS).map((id) => this.keyOf(id));
  }

  private collect(name: string, operation: SetOperation, ids: Id[]): Promise<T[]> {
    return this.definition.run(name, ids[0], async () => {
      const keys = this.keysOf(ids);
      const texts = new Set<string>();
      for await (const page of operation(this.definition.reads, keys)) {
        for (const text of page) texts.add(text);
      }
      return Array.from(texts, (text) => this.codec.decode(text, keys[0]));
    });
  }

  private async *stream(name: string, operation: SetOperation, ids: Id[]): AsyncGenerator<T, void> {
    const { definition, codec } = this;
    const keys = this.keysOf(ids);
    yield* iteratePages(definition, name, ids[0], operation(definition.reads, keys), (page) =>
      page.map((text) => codec.decode(text, keys[0])),
    );
  }
}

/** A set in a transaction. */
export class JoinedSet<T> extends KeyedView<SetStructure<T>> {
  has(id: Id, member: T): Promise<boolean> {
    return this.run('has', id, (tx) => this.structure.contains(id, member, tx));
  }

  add(id: Id, member: T, options?: WriteOptions): Promise<void> {
    const set = this.structure;
    return this.run('add', id, (tx) => {
      const texts = [set.codec.encode(member)];
      tx.put(set.buildAdd(id, texts, options), texts, '1');
    });
  }

  remove(id: Id, member: T): Promise<void> {
    const set = this.structure;
    return this.run('remove', id, (tx) => {
      const text = set.codec.encode(member);
      tx.put(set.buildRemove(id, text), [text], null);
    });
  }
}
