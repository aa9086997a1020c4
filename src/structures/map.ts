import { ValidationError } from '../common/errors';
import type { Id } from '../common/id';
import { checkArgument } from '../common/options';
import type { WriteOptions } from '../common/ttl';
import type { TransactionBuffer } from '../engine/transaction/buffer';
import { Collection, HASH_TYPE } from './core/collection';
import type { StructureKind } from './core/declaration';
import type { Definition } from './core/definition';
import { IN_HASH, Increment } from './core/increment';
import { iteratePages } from './core/iterate-pages';
import { STEP, VALUE_RULES, type ValueOptions } from './core/options';
import { valueCodecOf, type StructureCodec, type RawValue } from './core/values';
import type { StructureWrite } from './core/write';
import type { StructureTransaction } from './transaction/structure-transaction';
import { KeyedView } from './transaction/view';

export const MAP: StructureKind<ValueOptions> = {
  name: 'map',
  rules: VALUE_RULES,
  deadlines: ['ttl'],
};

/** Fields with values for each id, such as a cart's products and quantities. */
export class MapStructure<T> extends Collection<ValueOptions> {
  /** @internal */
  readonly codec: StructureCodec<T>;
  /** @internal */
  protected readonly collectionType = HASH_TYPE;

  /** @internal */
  constructor(definition: Definition<ValueOptions>) {
    super(definition);
    this.codec = valueCodecOf(definition);
  }

  /** A field's value, or `null`. A number and its digits are the same field. */
  get(id: Id, field: Id): Promise<T | null> {
    return this.definition.read('get', id, (tx) => this.readField(id, field, tx));
  }

  has(id: Id, field: Id): Promise<boolean> {
    const { definition } = this;
    return definition.read('has', id, async (tx) => {
      const [key, name] = [this.keyOf(id), this.nameOf(field)];
      if (tx) return (await tx.read('hget', key, name)) !== null;
      return Number(await definition.reads.call('hexists', key, [name])) > 0;
    });
  }

  /** Stores a field's value, and says whether the field is new. */
  set(id: Id, field: Id, value: T, options?: WriteOptions): Promise<boolean> {
    return this.definition.write('set', id, async (tx) => {
      const raw = this.codec.encode(value);
      const write = this.buildSet(id, field, raw, options);
      return (await this.put(write, [this.nameOf(field)], raw, tx)) > 0;
    });
  }

  /** Adds to a field's whole number, which starts at 0, and gives the new one. */
  increment(id: Id, field: Id, by = 1, options?: WriteOptions): Promise<number> {
    return this.definition.write('increment', id, (tx) =>
      this.buildIncrement(id, field, by, options).commit(tx),
    );
  }

  /** Removes a field, and says whether it was there. */
  remove(id: Id, field: Id): Promise<boolean> {
    return this.definition.write(
      'remove',
      id,
      async (tx) =>
        (await this.put(this.buildRemove(id, field), [this.nameOf(field)], null, tx)) > 0,
    );
  }

  /** Every field and its value. */
  entries(id: Id): Promise<Map<string, T>> {
    return this.definition.read('entries', id, (tx) => this.readEntries(id, tx));
  }

  /** Every field and its value, in bounded memory. */
  async *iterate(id: Id): AsyncGenerator<[field: string, value: T], void> {
    const key = this.keyOf(id);
    yield* iteratePages(this.definition, 'iterate', id, this.pages(key), (page) =>
      this.decode(page, key),
    );
  }

  /** @internal */
  joinTransaction(buffer: TransactionBuffer): JoinedMap<T> {
    return new JoinedMap(this, buffer);
  }

  /** @internal */
  async readField(id: Id, field: Id, tx?: StructureTransaction): Promise<T | null> {
    const { codec } = this;
    const key = this.keyOf(id);
    const raw = await this.fetch('hget', key, this.nameOf(field), tx, codec.binary);
    return raw === null ? null : codec.decode(raw, key);
  }

  /** @internal */
  async readEntries(id: Id, tx?: StructureTransaction): Promise<Map<string, T>> {
    const key = this.keyOf(id);
    const entries = new Map<string, T>();
    if (tx) {
      for (const [field, raw] of await tx.readHash(key)) {
        if (raw !== null) entries.set(field, this.codec.decode(raw, key));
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
    return this.definition.idText('field', field);
  }

  /** @internal */
  buildSet(id: Id, field: Id, raw: RawValue, options?: WriteOptions): StructureWrite {
    const name = this.nameOf(field);
    const write = this.write(id).guardKey(HASH_TYPE, [name]).runForReply('HSET', [name, raw]);
    return write.setTtl(this.definition.ttlForWrite(options));
  }

  /** @internal */
  buildIncrement(id: Id, field: Id, by: number, options?: WriteOptions): Increment {
    const { definition, codec } = this;
    const entity = definition.label;
    if (codec.binary || !['int', 'number', 'json'].includes(codec.type.kind)) {
      const message = `${entity} cannot be incremented; give it type: 'int' and no protobuf storage.`;
      throw new ValidationError(message, { entity });
    }
    const name = this.nameOf(field);
    const write = this.write(id).guardCapacity(HASH_TYPE, [name]);
    const step = checkArgument(entity, 'step', by, STEP);
    return new Increment(write, IN_HASH, step, name, definition.ttlForWrite(options));
  }

  /** @internal */
  buildRemove(id: Id, field: Id): StructureWrite {
    return this.write(id)
      .guardKey(HASH_TYPE)
      .runForReply('HDEL', [this.nameOf(field)])
      .markFreeing();
  }

  private pages(key: string): AsyncGenerator<RawValue[]> {
    return this.definition.reads.scan<RawValue>('hscan', key, this.codec.binary);
  }

  private *decode(page: RawValue[], key: string): Generator<[string, T]> {
    for (let at = 0; at < page.length; at += 2) {
      yield [page[at].toString(), this.codec.decode(page[at + 1], key)];
    }
  }
}

/** A map in a transaction. */
export class JoinedMap<T> extends KeyedView<MapStructure<T>> {
  get(id: Id, field: Id): Promise<T | null> {
    return this.run('get', id, (tx) => this.structure.readField(id, field, tx));
  }

  entries(id: Id): Promise<Map<string, T>> {
    return this.run('entries', id, (tx) => this.structure.readEntries(id, tx));
  }

  set(id: Id, field: Id, value: T, options?: WriteOptions): Promise<void> {
    const map = this.structure;
    return this.run('set', id, (tx) => {
      const raw = map.codec.encode(value);
      tx.put(map.buildSet(id, field, raw, options), [map.nameOf(field)], raw);
    });
  }

  increment(id: Id, field: Id, by = 1, options?: WriteOptions): Promise<number> {
    return this.run('increment', id, (tx) =>
      tx.increment(this.structure.buildIncrement(id, field, by, options)),
    );
  }

  remove(id: Id, field: Id): Promise<void> {
    const map = this.structure;
    return this.run('remove', id, (tx) =>
      tx.put(map.buildRemove(id, field), [map.nameOf(field)], null),
    );
  }
}
