import { LimitError } from '../../common/errors';
import { MAX_ELEMENTS } from '../../common/policy';
import type { Predicate } from '../../engine/commit/call';
import type { Plan } from '../../engine/commit/plan';
import { ReadKind } from '../../engine/read/reader';
import type { Definition } from './definition';

/** How to ask a Redis type about its elements. Each command fails on a key of another type. */
export interface Holder {
  readonly sizer: string;
  /** Replies nil or the number 0 for a member that is not there. */
  readonly finder?: string;
  /** Replies a member's value. */
  readonly getter?: string;
}

/** What a write adds: this many elements, or those of these members that are not there yet. */
export type Growth = number | readonly string[];

/** Guards on a key's type and, under the strict policy, on its having room. */
export class Room {
  /** Set once the write has been refused: tests for the members that need no room. */
  private present: Predicate[] | undefined;

  constructor(
    private readonly definition: Definition,
    private readonly key: string,
    private readonly holder: Holder,
    private readonly growth: Growth,
  ) {}

  guard(plan: Plan): void {
    const container = { key: this.key, sizeCommand: this.holder.sizer, min: 0 };
    if (!this.definition.context.policy.strict) {
      plan.guards.push({ kind: 'capacity', container, growth: 0 });
      return;
    }
    const { present } = this;
    const most = typeof this.growth === 'number' ? this.growth : this.growth.length;
    const growth = most - (present?.length ?? 0);
    const onFailure = present ? () => this.refuse() : () => this.lookCloser();
    plan.guards.push({ kind: 'capacity', container, growth, onFailure });
    if (!present) return;
    // Guards see the key as it was before their batch, whose other plans may make room.
    plan.alone = true;
    for (const test of present) plan.expect(test, () => void (this.present = undefined));
  }

  private async lookCloser(): Promise<void> {
    const { key, growth, holder } = this;
    const members = typeof growth === 'number' ? [] : growth;
    const calls = members.map((member) => ({ name: holder.finder!, key, args: [member] }));
    const replies = await this.definition.reads.reader.text(
      calls.map(({ name, args }) => ({ name, keys: [key], args, kind: ReadKind.plain })),
    );
    this.present = calls.flatMap((read, at): Predicate[] => {
      if (!replies[at]) return [];
      // A range takes nil for 0, so it must leave 0 out.
      const found = Number(replies[at]);
      if (found === 0) return [{ read, equals: replies[at] as string }];
      const edge = Math.sign(found) * Math.min(Math.abs(found), 1);
      const [min, max] = found > 0 ? [edge, Number.MAX_VALUE] : [-Number.MAX_VALUE, edge];
      return [{ read, min, max }];
    });
  }

  private refuse(): never {
    throw new LimitError(
      `The strict policy keeps each id of ${this.definition.label} to ${MAX_ELEMENTS} elements; remove some, or spread them over more ids.`,
    );
  }
}
