import type { Id } from '../common/id';
import { checkArgument } from '../common/options';
import { toMilliseconds, type WriteOptions } from '../common/ttl';
import type { TransactionBuffer } from '../engine/transaction/buffer';
import type { StructureKind } from './core/declaration';
import { IN_STRING, Increment, parseInteger } from './core/increment';
import { Keyed } from './core/keyed';
import { SECONDS, STEP, STRUCTURE_RULES, type StructureOptions } from './core/options';
import type { StructureTransaction } from './transaction/structure-transaction';
import { KeyedView } from './transaction/view';

export interface CounterOptions extends StructureOptions {
  /** Seconds from an id's first increment until it starts again at 0. In place of `ttl`. */
  window?: number | undefined;
}

export const COUNTER: StructureKind<CounterOptions> = {
  name: 'counter',
  rules: { ...STRUCTURE_RULES, window: SECONDS },
  deadlines: ['ttl', 'window'],
};

/** A whole number for each id. */
export class Counter extends Keyed<CounterOptions> {
  /** Adds a whole number, which may be negative, and gives the new count. */
  increment(id: Id, by = 1, options?: WriteOptions): Promise<number> {
    return this.definition.write('increment', id, (tx) =>
      this.buildIncrement(id, by, options).commit(tx),
    );
  }

  /** The count, which is 0 for an unknown id. */
  get(id: Id): Promise<number> {
    return this.definition.read('get', id, (tx) => this.readCount(id, tx));
  }

  /** @internal */
  joinTransaction(buffer: TransactionBuffer): JoinedCounter {
    return new JoinedCounter(this, buffer);
  }

  /** @internal */
  async readCount(id: Id, tx?: StructureTransaction): Promise<number> {
    const key = this.keyOf(id);
    const raw = await this.fetch('get', key, undefined, tx);
    return parseInteger(this.definition.label, key, raw && raw.toString());
  }

  /** @internal */
  buildIncrement(id: Id, by: number, options?: WriteOptions): Increment {
    const { definition } = this;
    const write = this.write(id);
    const step = checkArgument(definition.label, 'step', by, STEP);
    const ttlMs = definition.ttlForWrite(options);
    const increment = new Increment(write, IN_STRING, step, '', ttlMs);
    const { window } = definition.options;
    if (window !== undefined && ttlMs === undefined) write.setTtlIfNone(toMilliseconds(window));
    return increment;
  }
}

/** A counter in a transaction. */
export class JoinedCounter extends KeyedView<Counter> {
  get(id: Id): Promise<number> {
    return this.run('get', id, (tx) => this.structure.readCount(id, tx));
  }

  increment(id: Id, by = 1, options?: WriteOptions): Promise<number> {
    return this.run('increment', id, (tx) =>
      tx.increment(this.structure.buildIncrement(id, by, options)),
    );
  }
}
