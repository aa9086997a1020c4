import type { Follow } from '../../engine/read/follow';
import { TOP } from '../member';
import type { BTree } from './btree';
import type { Range } from './directory';

/** The reads that a query makes of an index. */
export type IndexReader = Pick<BTree, 'read' | 'snapshot' | 'count' | 'estimate' | 'pageAround'>;

/** The members of a tree that start with a prefix, as if they had no prefix and were all of it. */
export class Subtree implements IndexReader {
  constructor(
    private readonly tree: IndexReader,
    private readonly prefix: string,
  ) {}

  read(
    ranges: readonly Range[],
    reverse: boolean,
    limit: number,
    follow?: readonly Follow[],
  ): Promise<string[]> {
    return this.tree
      .read(this.within(ranges), reverse, limit, follow)
      .then((all) => this.strip(all));
  }

  snapshot(
    ranges: readonly Range[],
    limit: number,
    follow?: readonly Follow[],
  ): Promise<string[] | undefined> {
    return this.tree
      .snapshot(this.within(ranges), limit, follow)
      .then((all) => all && this.strip(all));
  }

  count(ranges: readonly Range[]): Promise<number> {
    return this.tree.count(this.within(ranges));
  }

  estimate(ranges: readonly Range[]): Promise<number> {
    return this.tree.estimate(this.within(ranges));
  }

  async pageAround(member: string): Promise<Range & { size: number }> {
    const { prefix } = this;
    const { min, max, size } = await this.tree.pageAround(prefix + member);
    const inside = (bound: string) =>
      bound.startsWith(prefix) ? bound.slice(prefix.length) : undefined;
    return { min: inside(min) ?? '', max: inside(max) ?? TOP, size };
  }

  private within(ranges: readonly Range[]): Range[] {
    const { prefix } = this;
    return ranges.map(({ min, max }) => ({ min: prefix + min, max: prefix + max }));
  }

  private strip(members: readonly string[]): string[] {
    const { length } = this.prefix;
    return members.map((member) => member.slice(length));
  }
}
