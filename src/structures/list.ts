import type { Id } from '../common/id';
import { checkArgument, wholeNumber } from '../common/options';
import { MAX_ELEMENTS } from '../common/policy';
import type { WriteOptions } from '../common/ttl';
import { checkOptionNames } from '../query/parse';
import type { TypeSpec } from '../schema/decorators/fields';
import { Collection, LINKED_LIST } from './core/collection';
import type { Definition, Kind } from './core/definition';
import { checkedList, COUNT, VALUE_RULES, type ValueOptions } from './core/options';
import { itemsOf } from './core/pages';
import { isNil, listOf, PAGE } from './core/reads';
import { Values, type Raw } from './core/values';
import type { Write } from './core/write';
import type { Ledger } from './transaction/ledger';
import { listSize } from './transaction/tracked-keys';

export interface ListOptions<Type extends TypeSpec = TypeSpec> extends ValueOptions<Type> {
  /** Keeps only this many of the newest values, up to 5,000. */
  cap?: number | undefined;
}

/** A part of a list, counted from its newest value. */
export interface RangeOptions {
  offset?: number | undefined;
  limit?: number | undefined;
}

export const LIST: Kind<ListOptions> = {
  name: 'list',
  rules: { ...VALUE_RULES, cap: wholeNumber(1, MAX_ELEMENTS) },
  deadlines: ['ttl'],
};

const RANGE_OPTIONS = ['offset', 'limit'];

/** Values for each id, newest first: a stack, or with a `cap` a feed. */
export class List<T> extends Collection<ListOptions> {
  /** @internal */
  protected readonly holder = LINKED_LIST;
  private readonly values: Values<T>;

  /** @internal */
  constructor(definition: Definition<ListOptions>) {
    super(definition);
    this.values = new Values(definition);
  }

  /** Adds a value as the newest, and gives the new size. */
  push(id: Id, value: T, options?: WriteOptions): Promise<number> {
    return this.definition.write('push', id, (ledger) =>
      this.prepend(id, [value], options, ledger),
    );
  }

  /** Adds values in one step, the last as the newest, and gives the new size. */
  pushMany(id: Id, values: readonly T[], options?: WriteOptions): Promise<number> {
    return this.definition.write('pushMany', id, (ledger) =>
      this.prepend(id, values, options, ledger),
    );
  }

  /** Removes and gives the newest value, or `null`. */
  pop(id: Id): Promise<T | null> {
    return this.definition.write('pop', id, async (ledger) => {
      const write = this.write(id).on(LINKED_LIST).ask('LPOP').freeing();
      if (ledger) return this.popIn(ledger, write);
      const [raw] = await write.commit();
      if (isNil(raw)) return null;
      try {
        return this.values.decode(raw as Raw, write.key);
      } catch (error) {
        // A value that this class cannot read may be one that a newer class can.
        const back = this.write(id)
          .on(LINKED_LIST)
          .run('LPUSH', [raw as Raw]);
        const wasEmptied = { read: { name: 'LLEN', key: write.key }, min: 1, max: 1 };
        await back.live(this.definition.lifetime, wasEmptied).commit();
        throw error;
      }
    });
  }

  /** Values from the newest on: all of them, unless `limit` is given. */
  range(id: Id, options: RangeOptions = {}): Promise<T[]> {
    const { label } = this.definition;
    return this.definition.run('range', id, async () => {
      const { offset = 0, limit } = checkOptionNames(label, options, RANGE_OPTIONS) as RangeOptions;
      checkArgument(label, 'offset', offset, COUNT);
      const count = limit === undefined ? Infinity : checkArgument(label, 'limit', limit, COUNT);
      const key = this.keyOf(id);
      if (count === 0) return [];
      if (count <= PAGE) return this.decode(await this.read(key, offset, offset + count - 1), key);
      const values: T[] = [];
      for await (const page of this.pages(key, offset, count)) {
        values.push(...this.decode(page, key));
      }
      return values;
    });
  }

  /** Every value from the newest on, in bounded memory. Pushes meanwhile do not disturb it. */
  async *iterate(id: Id): AsyncGenerator<T, void> {
    const key = this.keyOf(id);
    yield* itemsOf(this.definition, 'iterate', id, this.pages(key, 0, Infinity), (page) =>
      this.decode(page, key),
    );
  }

  /** @internal */
  pushing(id: Id, values: readonly T[], options?: WriteOptions, ledger?: Ledger): Write {
    const { definition } = this;
    const { cap } = definition.options;
    const raws = checkedList(definition.label, 'values', values).map((v) => this.values.encode(v));
    const lifetime = definition.lifetimeOf(options);
    const write = this.write(id).on(LINKED_LIST, cap ? 0 : raws.length);
    if (raws.length === 0) return write.ask('LLEN');
    write.askEach('LPUSH', raws).live(lifetime);
    if (cap) write.run('LTRIM', ['0', String(cap - 1)]);
    if (!ledger) return write;
    const state = ledger.stateOf(write.key);
    const pushed = state.pushed.concat(raws).slice(-(cap ?? Infinity));
    ledger.write(write, { pushed, kept: Math.min(state.kept, (cap ?? Infinity) - pushed.length) });
    return write;
  }

  private async prepend(id: Id, values: readonly T[], options?: WriteOptions, ledger?: Ledger) {
    const {
      reads,
      options: { cap = Infinity },
    } = this.definition;
    const write = this.pushing(id, values, options, ledger);
    if (!ledger) return Math.min(Number((await write.commit()).at(-1)), cap);
    // A guard on the size would make every two transactions that push conflict.
    return listSize(ledger.stateOf(write.key), Number(await reads.call('llen', write.key)));
  }

  private async popIn(ledger: Ledger, write: Write): Promise<T | null> {
    const { key } = write;
    const { pushed, popped, kept } = ledger.stateOf(key);
    const own = pushed.at(-1);
    const raw = own ?? (kept > 0 ? await ledger.stored('lindex', key, [String(popped)]) : null);
    if (raw === null) return null;
    const value = this.values.decode(raw as Raw, key);
    const left =
      own === undefined ? { popped: popped + 1, kept: kept - 1 } : { pushed: pushed.slice(0, -1) };
    ledger.write(write, left);
    return value;
  }

  private async *pages(key: string, offset: number, count: number): AsyncGenerator<Raw[]> {
    const { options, reads } = this.definition;
    if (options.cap) {
      // A push moves both ends of a capped list, so it is read in one step.
      yield await this.read(key, offset, offset + Math.min(count, options.cap) - 1);
      return;
    }
    // Places counted from the oldest value stay the same while others push and pop.
    let left = Number(await reads.call('llen', key)) - offset;
    for (const end = Math.max(left - count, 0); left > end; left -= PAGE) {
      yield await this.read(key, -left, -Math.max(left - PAGE, end) - 1);
    }
  }

  private async read(key: string, first: number, last: number): Promise<Raw[]> {
    const args = [String(first), String(last)];
    return listOf(await this.definition.reads.call('lrange', key, args, this.values.binary));
  }

  private decode(page: Raw[], key: string): T[] {
    return page.map((raw) => this.values.decode(raw, key));
  }
}
