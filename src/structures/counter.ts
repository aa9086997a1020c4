import type { Id } from '../common/id';
import { checkArgument } from '../common/options';
import { toMilliseconds, type WriteOptions } from '../common/ttl';
import type { Kind } from './core/definition';
import { IN_STRING, Increment, wholeOf } from './core/increment';
import { Keyed } from './core/keyed';
import { SECONDS, STEP, STRUCTURE_RULES, type StructureOptions } from './core/options';
import type { Ledger } from './transaction/ledger';

export interface CounterOptions extends StructureOptions {
  /** Seconds from an id's first increment until it starts again at 0. In place of `ttl`. */
  window?: number | undefined;
}

export const COUNTER: Kind<CounterOptions> = {
  name: 'counter',
  rules: { ...STRUCTURE_RULES, window: SECONDS },
  deadlines: ['ttl', 'window'],
};

/** A whole number for each id. */
export class Counter extends Keyed<CounterOptions> {
  /** Adds a whole number, which may be negative, and gives the new count. */
  increment(id: Id, by = 1, options?: WriteOptions): Promise<number> {
    return this.definition.write('increment', id, (ledger) =>
      this.incrementing(id, by, options).commit(ledger),
    );
  }

  /** The count, which is 0 for an unknown id. */
  get(id: Id): Promise<number> {
    return this.definition.read('get', id, (ledger) => this.readCount(id, ledger));
  }

  /** @internal */
  async readCount(id: Id, ledger?: Ledger): Promise<number> {
    const key = this.keyOf(id);
    const raw = await this.fetch('get', key, undefined, ledger);
    return wholeOf(this.definition.label, key, raw && raw.toString());
  }

  /** @internal */
  incrementing(id: Id, by: number, options?: WriteOptions): Increment {
    const { definition } = this;
    const write = this.write(id);
    const step = checkArgument(definition.label, 'step', by, STEP);
    const lifetime = definition.lifetimeOf(options);
    const increment = new Increment(write, IN_STRING, step, '', lifetime);
    const { window } = definition.options;
    if (window !== undefined && lifetime === undefined) write.liveIfEndless(toMilliseconds(window));
    return increment;
  }
}
