import { wholeNumber } from '../common/options';
import { nextTick } from '../common/timers';
import type { Definition, Kind } from './core/definition';
import { IN_STRING, Increment } from './core/increment';
import { GROUP_RULES, type GroupOptions } from './core/options';
import { Write } from './core/write';

export interface SequenceOptions extends GroupOptions {
  /** How many numbers a process takes from Redis at once. The default is 100. */
  block?: number | undefined;
  /** The first number of a new sequence. The default is 1. */
  start?: number | undefined;
}

export const SEQUENCE: Kind<SequenceOptions> = {
  name: 'sequence',
  rules: {
    ...GROUP_RULES,
    block: wholeNumber(1, 2 ** 30),
    start: wholeNumber(0, Number.MAX_SAFE_INTEGER),
  },
  deadlines: [],
};

interface Caller {
  readonly resolve: (number: number) => void;
  readonly reject: (error: unknown) => void;
}

/** Whole numbers that never repeat. Its key has no deadline, so Redis does not evict it. */
export class Sequence {
  private readonly definition: Definition<SequenceOptions>;
  /** The numbers after `given`, up to `last`, are this object's to give. */
  private given = 0;
  private last = 0;
  private readonly waiting: Caller[] = [];

  /** @internal */
  constructor(definition: Definition<SequenceOptions>) {
    this.definition = definition;
  }

  /** A number that no other call gets. The numbers of one process rise. */
  next(): Promise<number> {
    return this.definition.run('next', undefined, () => {
      if (this.given < this.last) return Promise.resolve(++this.given);
      return new Promise((resolve, reject) => {
        if (this.waiting.push({ resolve, reject }) === 1) nextTick(() => void this.serve());
      });
    });
  }

  /** Takes enough blocks for all who wait, until none does. */
  private async serve(): Promise<void> {
    const { definition, waiting } = this;
    const { block = 100, start } = definition.options;
    while (waiting.length > 0) {
      const asked = waiting.length;
      const size = Math.ceil(asked / block) * block;
      const write = new Write(definition, undefined, definition.meta('last'));
      if (start !== undefined) write.run('SET', [String(start - 1), 'NX']);
      try {
        this.last = await new Increment(write, IN_STRING, size).commit();
        this.given = this.last - size;
        for (const { resolve } of waiting.splice(0, size)) resolve(++this.given);
      } catch (error) {
        for (const { reject } of waiting.splice(0, asked)) reject(error);
      }
    }
  }
}
