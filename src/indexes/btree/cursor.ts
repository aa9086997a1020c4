import type { Follow } from '../../engine/read/follow';
import type { Range } from './directory';

/** What a cursor reads from. */
export interface MemberSource {
  read(
    ranges: readonly Range[],
    reverse: boolean,
    limit: number,
    follow?: readonly Follow[],
  ): Promise<string[]>;
}

/** The least text that sorts after a member. */
export function justAfter(member: string): string {
  return `${member}\0`;
}

/** What is left of ranges, in scan order, after a member. */
function rangesAfter(ranges: readonly Range[], member: string, reverse: boolean): Range[] {
  const next = justAfter(member);
  return ranges
    .map(({ min, max }) =>
      reverse ? { min, max: member < max ? member : max } : { min: next > min ? next : min, max },
    )
    .filter(({ min, max }) => min < max);
}

/** Reads ranges of an index in batches, and never misses a member that stays in them. */
export class TreeCursor {
  constructor(
    private readonly tree: MemberSource,
    /** In scan order. */
    private ranges: readonly Range[],
    private readonly reverse = false,
    /** The member after which it starts. */
    private last?: string,
  ) {}

  /** The next members. It returns fewer than `count` only at the end. */
  async take(count: number, follow?: readonly Follow[]): Promise<string[]> {
    if (this.last !== undefined) this.ranges = rangesAfter(this.ranges, this.last, this.reverse);
    const members = await this.tree.read(this.ranges, this.reverse, count, follow);
    if (members.length < count) this.ranges = [];
    this.last = members.at(-1);
    return members;
  }

  /** All the members that are left, `step` at a time. */
  async *batches(step: number): AsyncGenerator<string[]> {
    for (let members; (members = await this.take(step)).length > 0;) yield members;
  }
}
