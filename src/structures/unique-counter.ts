import type { Id } from '../common/id';
import type { WriteOptions } from '../common/ttl';
import type { Predicate } from '../engine/commit/call';
import { wrongType } from '../redis/connection';
import type { Definition, Kind } from './core/definition';
import { Keyed } from './core/keyed';
import { checkedList, MEMBER_RULES, type MemberOptions } from './core/options';
import { isNil } from './core/reads';
import type { Holder } from './core/room';
import { Members } from './core/values';
import type { Write } from './core/write';
import type { Ledger } from './transaction/ledger';

export const UNIQUE_COUNTER: Kind<MemberOptions> = {
  name: 'uniqueCounter',
  rules: MEMBER_RULES,
  deadlines: ['ttl'],
};

const SKETCH: Holder = { sizer: 'pfcount' };
/** The most ids in one count or merge: over a year of days. */
const MAX_SKETCHES = 400;
/** Reading one sketch costs about as much as writing this many elements. */
const SKETCH_EFFORT = 50;

/** An estimate of how many distinct members each id has seen, in at most 12 KB (HyperLogLog). */
export class UniqueCounter<T> extends Keyed<MemberOptions> {
  private readonly values: Members<T>;

  /** @internal */
  constructor(definition: Definition<MemberOptions>) {
    super(definition);
    this.values = new Members(definition);
  }

  /** Counts a member. */
  add(id: Id, member: T, options?: WriteOptions): Promise<void> {
    return this.definition.write('add', id, (ledger) =>
      this.observe(id, [member], options, ledger),
    );
  }

  /** Counts members in one step. */
  addMany(id: Id, members: readonly T[], options?: WriteOptions): Promise<void> {
    return this.definition.write('addMany', id, (ledger) =>
      this.observe(id, members, options, ledger),
    );
  }

  /** The distinct members of one id, or of several together. The standard error is 0.81%. */
  count(id: Id, ...others: Id[]): Promise<number> {
    const { reads, context } = this.definition;
    return this.definition.run('count', id, async () => {
      const keys = this.keysOf([id, ...others]);
      // Only a command of its own names further keys as keys.
      return Number(
        await (keys.length > 1
          ? context.connection.call('pfcount', keys)
          : reads.call('pfcount', keys[0])),
      );
    });
  }

  /** Adds all that the `sources` have seen to an id, and gives its new count. */
  merge(id: Id, sources: readonly Id[], options?: WriteOptions): Promise<number> {
    return this.definition.writeAlone('merge', id, () => {
      const keys = this.keysOf(sources);
      const write = this.write(id)
        .on(SKETCH)
        .costing(keys.length * SKETCH_EFFORT);
      for (const key of keys) write.on(SKETCH, 0, key);
      write.run(
        'PFMERGE',
        keys.map((key) => ({ key })),
      );
      return write.live(this.definition.lifetimeOf(options)).ask('PFCOUNT').count();
    });
  }

  /** @internal */
  async observe(id: Id, members: readonly T[], options?: WriteOptions, ledger?: Ledger) {
    const write = this.write(id);
    if (ledger) {
      // It is guarded, so that the transaction fails as a whole on a key of another type.
      this.addTo(write.on(SKETCH), members, options);
      return ledger.put(write, members.length > 0 ? [''] : [], '1');
    }
    // PFADD of nothing checks the type, where a guard's PFCOUNT would read every register.
    const isSketch = { read: { name: 'PFADD', key: write.key }, min: 0, max: 1 };
    const replies = await this.addTo(write, members, options, isSketch).commit();
    if (replies.some(isNil)) throw wrongType(write.key);
  }

  private addTo(
    write: Write,
    members: readonly T[],
    options?: WriteOptions,
    when?: Predicate,
  ): Write {
    const texts = this.values.distinct(members);
    const lifetime = this.definition.lifetimeOf(options);
    return texts.length > 0 ? write.askEach('PFADD', texts, when).live(lifetime, when) : write;
  }

  private keysOf(ids: readonly Id[]): string[] {
    return checkedList(this.definition.label, 'ids', ids, MAX_SKETCHES).map((id) => this.keyOf(id));
  }
}
