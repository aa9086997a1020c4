import type { WriteOptions } from '../repository/deadline';
import type { Id } from '../schema/types';
import { toMilliseconds, type Kind } from './core/definition';
import { IN_STRING, Increment, wholeOf } from './core/increment';
import { Keyed } from './core/keyed';
import { checked, SECONDS, STEP, STRUCTURE_RULES, type StructureOptions } from './core/options';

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
    return this.definition.run('increment', id, () => this.incrementing(id, by, options).commit());
  }

  /** The count, which is 0 for an unknown id. */
  get(id: Id): Promise<number> {
    const { definition } = this;
    return definition.run('get', id, async () => {
      const key = this.keyOf(id);
      return wholeOf(definition.label, key, await definition.reads.call('get', key));
    });
  }

  /** @internal */
  incrementing(id: Id, by: number, options?: WriteOptions): Increment {
    const { definition } = this;
    const write = this.write(id);
    const step = checked(definition.label, 'step', by, STEP);
    const lifetime = definition.lifetimeOf(options);
    const increment = new Increment(write, IN_STRING, step, '', lifetime);
    const { window } = definition.options;
    if (window !== undefined && lifetime === undefined) write.liveIfEndless(toMilliseconds(window));
    return increment;
  }
}
