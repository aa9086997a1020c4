import type { Id } from '../common/id';
import type { WriteOptions } from '../common/ttl';
import { Collection, PLAIN_SET } from './core/collection';
import type { Definition, Kind } from './core/definition';
import { checkedList, MEMBER_RULES, type MemberOptions } from './core/options';
import { itemsOf } from './core/pages';
import type { Reads } from './core/reads';
import { Members } from './core/values';
import type { Write } from './core/write';
import { chain, intersect, subtract, unite } from './set-algebra';
import type { Ledger } from './transaction/ledger';

export const SET: Kind<MemberOptions> = { name: 'set', rules: MEMBER_RULES, deadlines: ['ttl'] };

type Operation = (reads: Reads, keys: readonly string[]) => AsyncGenerator<string[]>;

/** The most sets in one operation. */
const MAX_SETS = 100;

/** Distinct members for each id, in no order. */
export class SetStructure<T> extends Collection<MemberOptions> {
  /** @internal */
  readonly values: Members<T>;
  /** @internal */
  protected readonly holder = PLAIN_SET;

  /** @internal */
  constructor(definition: Definition<MemberOptions>) {
    super(definition);
    this.values = new Members(definition);
  }

  /** Adds a member, and says whether it is new. */
  add(id: Id, member: T, options?: WriteOptions): Promise<boolean> {
    return this.definition.write(
      'add',
      id,
      async (ledger) => (await this.addAll(id, [member], options, ledger)) > 0,
    );
  }

  /** Adds members in one step, and gives the number of new ones. */
  addMany(id: Id, members: readonly T[], options?: WriteOptions): Promise<number> {
    return this.definition.write('addMany', id, (ledger) =>
      this.addAll(id, members, options, ledger),
    );
  }

  /** Removes a member, and says whether it was there. */
  remove(id: Id, member: T): Promise<boolean> {
    return this.definition.write('remove', id, async (ledger) => {
      const text = this.values.encode(member);
      return (await this.put(this.removal(id, text), [text], null, ledger)) > 0;
    });
  }

  has(id: Id, member: T): Promise<boolean> {
    return this.definition.read('has', id, (ledger) => this.contains(id, member, ledger));
  }

  /** Every member. */
  members(id: Id): Promise<T[]> {
    return this.collect('members', chain, [id]);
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
    return this.collect('union', chain, [id, ...others]);
  }

  /** `members`, in bounded memory. */
  iterate(id: Id): AsyncGenerator<T, void> {
    return this.stream('iterate', chain, [id]);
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
    return this.stream('iterateUnion', unite, [id, ...others]);
  }

  /** @internal */
  async contains(id: Id, member: T, ledger?: Ledger): Promise<boolean> {
    const text = this.values.encode(member);
    return Number(await this.fetch('sismember', this.keyOf(id), text, ledger)) > 0;
  }

  /** @internal */
  adding(id: Id, texts: readonly string[], options?: WriteOptions): Write {
    const lifetime = this.definition.lifetimeOf(options);
    const write = this.write(id).on(PLAIN_SET, texts);
    return texts.length > 0 ? write.askEach('SADD', texts).live(lifetime) : write;
  }

  /** @internal */
  removal(id: Id, text: string): Write {
    return this.write(id).on(PLAIN_SET).ask('SREM', [text]).freeing();
  }

  private addAll(id: Id, members: readonly T[], options?: WriteOptions, ledger?: Ledger) {
    const texts = this.values.distinct(members);
    return this.put(this.adding(id, texts, options), texts, '1', ledger);
  }

  private keysOf(ids: Id[]): string[] {
    return checkedList(this.definition.label, 'ids', ids, MAX_SETS).map((id) => this.keyOf(id));
  }

  private collect(name: string, operation: Operation, ids: Id[]): Promise<T[]> {
    return this.definition.run(name, ids[0], async () => {
      const keys = this.keysOf(ids);
      const texts = new Set<string>();
      for await (const page of operation(this.definition.reads, keys)) {
        for (const text of page) texts.add(text);
      }
      return Array.from(texts, (text) => this.values.decode(text, keys[0]));
    });
  }

  private async *stream(name: string, operation: Operation, ids: Id[]): AsyncGenerator<T, void> {
    const { definition, values } = this;
    const keys = this.keysOf(ids);
    yield* itemsOf(definition, name, ids[0], operation(definition.reads, keys), (page) =>
      page.map((text) => values.decode(text, keys[0])),
    );
  }
}
