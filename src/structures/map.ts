import { ValidationError } from '../common/errors';
import type { Id } from '../common/id';
import { checkArgument } from '../common/options';
import type { WriteOptions } from '../common/ttl';
import { Collection, HASH } from './core/collection';
import type { Definition, Kind } from './core/definition';
import { IN_HASH, Increment } from './core/increment';
import { STEP, VALUE_RULES, type ValueOptions } from './core/options';
import { itemsOf } from './core/pages';
import { Values, type Raw } from './core/values';
import type { Write } from './core/write';
import type { Ledger } from './transaction/ledger';

export const MAP: Kind<ValueOptions> = { name: 'map', rules: VALUE_RULES, deadlines: ['ttl'] };

/** Fields with values for each id, such as a cart's products and quantities. */
export class MapStructure<T> extends Collection<ValueOptions> {
  /** @internal */
  readonly values: Values<T>;
  /** @internal */
  protected readonly holder = HASH;

  /** @internal */
  constructor(definition: Definition<ValueOptions>) {
    super(definition);
    this.values = new Values(definition);
  }

  /** A field's value, or `null`. A number and its digits are the same field. */
  get(id: Id, field: Id): Promise<T | null> {
    return this.definition.read('get', id, (ledger) => this.readField(id, field, ledger));
  }

  has(id: Id, field: Id): Promise<boolean> {
    const { definition } = this;
    return definition.read('has', id, async (ledger) => {
      const [key, name] = [this.keyOf(id), this.nameOf(field)];
      if (ledger) return (await ledger.read('hget', key, name)) !== null;
      return Number(await definition.reads.call('hexists', key, [name])) > 0;
    });
  }

  /** Stores a field's value, and says whether the field is new. */
  set(id: Id, field: Id, value: T, options?: WriteOptions): Promise<boolean> {
    return this.definition.write('set', id, async (ledger) => {
      const raw = this.values.encode(value);
      const write = this.setting(id, field, raw, options);
      return (await this.put(write, [this.nameOf(field)], raw, ledger)) > 0;
    });
  }

  /** Adds to a field's whole number, which starts at 0, and gives the new one. */
  increment(id: Id, field: Id, by = 1, options?: WriteOptions): Promise<number> {
    return this.definition.write('increment', id, (ledger) =>
      this.incrementing(id, field, by, options).commit(ledger),
    );
  }

  /** Removes a field, and says whether it was there. */
  remove(id: Id, field: Id): Promise<boolean> {
    return this.definition.write(
      'remove',
      id,
      async (ledger) =>
        (await this.put(this.removal(id, field), [this.nameOf(field)], null, ledger)) > 0,
    );
  }

  /** Every field and its value. */
  entries(id: Id): Promise<Map<string, T>> {
    return this.definition.read('entries', id, (ledger) => this.readEntries(id, ledger));
  }

  /** Every field and its value, in bounded memory. */
  async *iterate(id: Id): AsyncGenerator<[field: string, value: T], void> {
    const key = this.keyOf(id);
    yield* itemsOf(this.definition, 'iterate', id, this.pages(key), (page) =>
      this.decode(page, key),
    );
  }

  /** @internal */
  async readField(id: Id, field: Id, ledger?: Ledger): Promise<T | null> {
    const { values } = this;
    const key = this.keyOf(id);
    const raw = await this.fetch('hget', key, this.nameOf(field), ledger, values.binary);
    return raw === null ? null : values.decode(raw, key);
  }

  /** @internal */
  async readEntries(id: Id, ledger?: Ledger): Promise<Map<string, T>> {
    const key = this.keyOf(id);
    const entries = new Map<string, T>();
    if (ledger) {
      for (const [field, raw] of await ledger.readHash(key)) {
        if (raw !== null) entries.set(field, this.values.decode(raw, key));
      }
      return entries;
    }
    for await (const page of this.pages(key)) {
      for (const [field, value] of this.decode(page, key)) entries.set(field, value);
    }
    return entries;
  }

  /** @internal */
  nameOf(field: Id): string {
    return this.definition.textOf('field', field);
  }

  /** @internal */
  setting(id: Id, field: Id, raw: Raw, options?: WriteOptions): Write {
    const name = this.nameOf(field);
    const write = this.write(id).on(HASH, [name]).ask('HSET', [name, raw]);
    return write.live(this.definition.lifetimeOf(options));
  }

  /** @internal */
  incrementing(id: Id, field: Id, by: number, options?: WriteOptions): Increment {
    const { definition, values } = this;
    const entity = definition.label;
    if (values.binary || !['int', 'number', 'json'].includes(values.type.kind)) {
      const message = `${entity} cannot be incremented; give it type: 'int' and no protobuf storage.`;
      throw new ValidationError(message, { entity });
    }
    const name = this.nameOf(field);
    const write = this.write(id).within(HASH, [name]);
    const step = checkArgument(entity, 'step', by, STEP);
    return new Increment(write, IN_HASH, step, name, definition.lifetimeOf(options));
  }

  /** @internal */
  removal(id: Id, field: Id): Write {
    return this.write(id)
      .on(HASH)
      .ask('HDEL', [this.nameOf(field)])
      .freeing();
  }

  private pages(key: string): AsyncGenerator<Raw[]> {
    return this.definition.reads.scan<Raw>('hscan', key, this.values.binary);
  }

  private *decode(page: Raw[], key: string): Generator<[string, T]> {
    for (let at = 0; at < page.length; at += 2) {
      yield [page[at].toString(), this.values.decode(page[at + 1], key)];
    }
  }
}
