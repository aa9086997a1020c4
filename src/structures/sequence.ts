import { BlockAllocator } from '../common/block-allocator';
import { wholeNumber } from '../common/options';
import type { Definition, StructureKind } from './core/definition';
import { IN_STRING, Increment } from './core/increment';
import { GROUP_RULES, type GroupOptions } from './core/options';
import { StructureWrite } from './core/write';

export interface SequenceOptions extends GroupOptions {
  /** How many numbers a process takes from Redis at once. The default is 100. */
  block?: number | undefined;
  /** The first number of a new sequence. The default is 1. */
  start?: number | undefined;
}

export const SEQUENCE: StructureKind<SequenceOptions> = {
  name: 'sequence',
  rules: {
    ...GROUP_RULES,
    block: wholeNumber(1, 2 ** 30),
    start: wholeNumber(0, Number.MAX_SAFE_INTEGER),
  },
  deadlines: [],
};

/** Whole numbers that never repeat. Its key has no deadline, so Redis does not evict it. */
export class Sequence {
  private readonly definition: Definition<SequenceOptions>;
  private readonly allocator: BlockAllocator;

  /** @internal */
  constructor(definition: Definition<SequenceOptions>) {
    this.definition = definition;
    const { block = 100 } = definition.options;
    this.allocator = new BlockAllocator(block, (count) => this.reserve(count));
  }

  /** A number that no other call gets. The numbers of one process rise. */
  next(): Promise<number> {
    return this.definition.run('next', undefined, () => this.allocator.next());
  }

  /** Reserves the next `count` numbers, and gives the last of them. */
  private reserve(count: number): Promise<number> {
    const { definition } = this;
    const { start } = definition.options;
    const write = new StructureWrite(definition, undefined, definition.keys.lastNumber);
    if (start !== undefined) write.run('SET', [String(start - 1), 'NX']);
    return new Increment(write, IN_STRING, count).commit();
  }
}
