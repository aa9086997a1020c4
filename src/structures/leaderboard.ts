import { types } from 'node:util';
import { ConflictError, LimitError, ValidationError } from '../common/errors';
import type { Id } from '../common/id';
import { checkArgument, oneOf, wholeNumber, type Rule, type Rules } from '../common/options';
import { MAX_ELEMENTS } from '../common/policy';
import { awaitRetry } from '../common/retry';
import type { WriteOptions } from '../common/ttl';
import { periodKey } from '../engine/keys/structure-keys';
import type { TransactionBuffer } from '../engine/transaction/buffer';
import { isNil } from '../redis/replies';
import type { TypeSpec } from '../schema/decorators/fields';
import { Collection, SORTED_SET_TYPE } from './core/collection';
import type { StructureKind } from './core/declaration';
import type { Definition } from './core/definition';
import { IN_SORTED_SET, Increment } from './core/increment';
import { iteratePages } from './core/iterate-pages';
import { checkedList, MEMBER_RULES, type MemberOptions } from './core/options';
import { PAGE } from './core/reads';
import { memberCodecOf, type MemberCodec } from './core/values';
import type { StructureWrite } from './core/write';
import { periodName, PERIODS, type Period } from './period';
import { readRanks, readSums, readTopSums, type Scored } from './ranking';
import type { StructureTransaction } from './transaction/structure-transaction';
import { KeyedView } from './transaction/view';

export interface LeaderboardOptions<Type extends TypeSpec = TypeSpec> extends MemberOptions<Type> {
  /** Starts a new board for each id in every such period of UTC. */
  period?: Period;
}

/** Which boards a read sums. */
export interface PeriodsOptions {
  /** This period and those before it, this many in all. The default is 1. */
  periods?: number | undefined;
}

/** A member's place on a board. The first has the rank 1. */
export interface Standing<T> {
  member: T;
  score: number;
  rank: number;
}

export const LEADERBOARD: StructureKind<LeaderboardOptions> = {
  name: 'leaderboard',
  rules: {
    ...MEMBER_RULES,
    period: oneOf(...PERIODS),
  },
  deadlines: ['ttl'],
};

/** The most boards in one sum: over a year of days. */
const MAX_BOARDS = 400;
const PERIODS_RULES: Rules<PeriodsOptions> = { periods: wholeNumber(1, MAX_BOARDS) };
const TOP_COUNT = wholeNumber(0, MAX_ELEMENTS);
const REACH = wholeNumber(0, PAGE);
const SCORE: Rule = [
  (value) => typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER,
  'a number within the range of the safe integers',
];
const DATE: Rule = [
  (value) =>
    types.isDate(value) && value.getUTCFullYear() >= 1000 && value.getUTCFullYear() <= 9999,
  'a valid Date with a four-digit year',
];

/**
 * Members with scores for each id, the highest first. Members with equal scores are in descending
 * order of their stored text, by its UTF-8 bytes, and each has a rank of its own.
 */
export class Leaderboard<T> extends Collection<LeaderboardOptions> {
  /** @internal */
  readonly codec: MemberCodec<T>;
  /** @internal */
  protected readonly collectionType = SORTED_SET_TYPE;
  /** The time that `at` has fixed. Without it, each call uses the current period. */
  private readonly time: number | undefined;

  /** @internal */
  constructor(definition: Definition<LeaderboardOptions>, time?: number) {
    super(definition);
    this.codec = memberCodecOf(definition);
    this.time = time;
  }

  /** The same leaderboard in the period that holds a date. */
  at(date: Date): Leaderboard<T> {
    this.period();
    const time = checkArgument(this.definition.label, 'date', date, DATE).getTime();
    return new Leaderboard(this.definition, time);
  }

  override keyOf(id: Id): string {
    const { period } = this.definition.options;
    const key = super.keyOf(id);
    return period ? periodKey(key, periodName(period, this.time ?? Date.now())) : key;
  }

  /** Adds to a member's score, which starts at 0, and gives the new one. */
  increment(id: Id, member: T, by = 1, options?: WriteOptions): Promise<number> {
    return this.definition.write('increment', id, (tx) =>
      this.buildIncrement(id, member, by, options).commit(tx),
    );
  }

  /** Replaces a member's score, and says whether the member is new. */
  set(id: Id, member: T, score: number, options?: WriteOptions): Promise<boolean> {
    return this.definition.write('set', id, async (tx) => {
      const text = this.codec.encode(member);
      const write = this.buildSet(id, text, score, options);
      return (await this.put(write, [text], String(score), tx)) > 0;
    });
  }

  /** Removes a member, and says whether it was there. */
  remove(id: Id, member: T): Promise<boolean> {
    return this.definition.write('remove', id, async (tx) => {
      const text = this.codec.encode(member);
      return (await this.put(this.buildRemove(id, text), [text], null, tx)) > 0;
    });
  }

  /** A member's score, or `null`. Over several ids or periods it is the sum. */
  score(id: Id | readonly Id[], member: T, options?: PeriodsOptions): Promise<number | null> {
    const { definition } = this;
    return definition.read('score', id, async (tx) => {
      const [keys, text] = [this.keysOf(id, options), this.codec.encode(member)];
      if (tx) return this.scoreIn(tx, keys, text);
      const [sum] = await readSums(definition.reads, keys, [text]);
      return sum === null ? null : this.safe(sum);
    });
  }

  /** The best members. Over several ids or periods their scores are summed. */
  top(id: Id | readonly Id[], count = 10, options?: PeriodsOptions): Promise<Standing<T>[]> {
    const { label, reads } = this.definition;
    return this.definition.run('top', id, async () => {
      const keys = this.keysOf(id, options);
      checkArgument(label, 'count', count, TOP_COUNT);
      const best = await (keys.length === 1
        ? readRanks(reads, keys[0], 0, count)
        : readTopSums(reads, keys, count));
      return this.standings(best, 0, keys[0]);
    });
  }

  /** A member's rank, from 1, or `null`. */
  rank(id: Id, member: T): Promise<number | null> {
    return this.definition.run('rank', id, async () => {
      const index = await this.indexOf(this.keyOf(id), this.codec.encode(member));
      return index === null ? null : index + 1;
    });
  }

  /** A member with up to `reach` neighbours on each side. Empty if it is not on the board. */
  around(id: Id, member: T, reach = 2): Promise<Standing<T>[]> {
    const { label, reads, context } = this.definition;
    return this.definition.run('around', id, async () => {
      const [key, text] = [this.keyOf(id), this.codec.encode(member)];
      checkArgument(label, 'reach', reach, REACH);
      const giveUp = () => {
        const message = `Other writers kept moving a member of ${label}; try again.`;
        return new ConflictError(message, { entity: label, id });
      };
      // The member may move between the two reads, so each attempt reads further around it.
      for (let attempt = 1; ; attempt++) {
        const index = await this.indexOf(key, text);
        if (index === null) return [];
        const width = reach + Math.min(2 ** (attempt - 1) - 1, PAGE);
        const offset = Math.max(index - width, 0);
        const count = index - offset + width + 1;
        const page = await readRanks(reads, key, offset, count);
        const at = page.findIndex((one) => one.text === text);
        const cut = (at < reach && offset > 0) || at + reach >= count;
        if (at >= 0 && !cut) {
          const first = Math.max(at - reach, 0);
          return this.standings(page.slice(first, at + reach + 1), offset + first, key);
        }
        await awaitRetry(attempt, context.policy.maxAttempts, giveUp);
      }
    });
  }

  /** Every member from the best down, in bounded memory. */
  async *iterate(id: Id): AsyncGenerator<Standing<T>, void> {
    yield* iteratePages(this.definition, 'iterate', id, this.pages(this.keyOf(id)), (page) => page);
  }

  /** @internal */
  joinTransaction(buffer: TransactionBuffer): JoinedLeaderboard<T> {
    return new JoinedLeaderboard(this, buffer);
  }

  /** @internal */
  buildIncrement(id: Id, member: T, by: number, options?: WriteOptions): Increment {
    const { definition } = this;
    const text = this.codec.encode(member);
    const write = this.write(id).guardCapacity(SORTED_SET_TYPE, [text]);
    const step = checkArgument(definition.label, 'step', by, SCORE);
    return new Increment(write, IN_SORTED_SET, step, text, definition.ttlForWrite(options));
  }

  /** @internal */
  async scoreIn(
    tx: StructureTransaction,
    keys: readonly string[],
    text: string,
  ): Promise<number | null> {
    const raws = await Promise.all(keys.map((key) => tx.read('zscore', key, text)));
    const scores = raws.flatMap((raw) => (raw === null ? [] : Number(raw.toString())));
    return scores.length === 0 ? null : this.safe(scores.reduce((sum, score) => sum + score));
  }

  /** @internal */
  buildSet(id: Id, text: string, score: number, options?: WriteOptions): StructureWrite {
    const { definition } = this;
    const args = [String(checkArgument(definition.label, 'score', score, SCORE)), text];
    const write = this.write(id).guardKey(SORTED_SET_TYPE, [text]).runForReply('ZADD', args);
    return write.setTtl(definition.ttlForWrite(options));
  }

  /** @internal */
  buildRemove(id: Id, text: string): StructureWrite {
    return this.write(id).guardKey(SORTED_SET_TYPE).runForReply('ZREM', [text]).markFreeing();
  }

  private period(): Period {
    const { label: entity, options } = this.definition;
    if (options.period) return options.period;
    throw new ValidationError(`${entity} has no periods; give it a \`period\`.`, { entity });
  }

  private keysOf(id: Id | readonly Id[], options: PeriodsOptions = {}): string[] {
    const { definition } = this;
    const { label } = definition;
    const { periods } = definition.checkOptions(options, PERIODS_RULES);
    const ids = Array.isArray(id) ? checkedList<Id>(label, 'ids', id, MAX_BOARDS) : [id as Id];
    if (periods === undefined) return [...new Set(ids.map((one) => this.keyOf(one)))];
    const [period, time] = [this.period(), this.time ?? Date.now()];
    const names = Array.from({ length: periods }, (_, back) => periodName(period, time, back));
    const keys = ids.flatMap((one) => names.map((name) => periodKey(definition.keyOf(one), name)));
    return checkedList(label, 'boards', [...new Set(keys)], MAX_BOARDS);
  }

  private async indexOf(key: string, text: string): Promise<number | null> {
    const index = await this.definition.reads.call('zrevrank', key, [text]);
    return isNil(index) ? null : Number(index);
  }

  private async *pages(key: string): AsyncGenerator<Standing<T>[]> {
    for (let offset = 0; ; offset += PAGE) {
      const page = await readRanks(this.definition.reads, key, offset, PAGE);
      yield this.standings(page, offset, key);
      if (page.length < PAGE) return;
    }
  }

  /** Each board keeps its scores safe, but a sum of several may have lost digits. */
  private safe(score: number): number {
    if (Math.abs(score) <= Number.MAX_SAFE_INTEGER) return score;
    throw new LimitError(
      `A score of ${this.definition.label} is beyond the safe integers; sum fewer boards, or use smaller scores.`,
    );
  }

  private standings(page: Scored[], offset: number, key: string): Standing<T>[] {
    return page.map(({ text, score }, at) => {
      return {
        member: this.codec.decode(text, key),
        score: this.safe(score),
        rank: offset + at + 1,
      };
    });
  }
}

/** A leaderboard in a transaction. */
export class JoinedLeaderboard<T> extends KeyedView<Leaderboard<T>> {
  score(id: Id, member: T): Promise<number | null> {
    const board = this.structure;
    return this.run('score', id, (tx) =>
      board.scoreIn(tx, [board.keyOf(id)], board.codec.encode(member)),
    );
  }

  increment(id: Id, member: T, by = 1, options?: WriteOptions): Promise<number> {
    return this.run('increment', id, (tx) =>
      tx.increment(this.structure.buildIncrement(id, member, by, options)),
    );
  }

  set(id: Id, member: T, score: number, options?: WriteOptions): Promise<void> {
    const board = this.structure;
    return this.run('set', id, (tx) => {
      const text = board.codec.encode(member);
      tx.put(board.buildSet(id, text, score, options), [text], String(score));
    });
  }

  remove(id: Id, member: T): Promise<void> {
    const board = this.structure;
    return this.run('remove', id, (tx) => {
      const text = board.codec.encode(member);
      tx.put(board.buildRemove(id, text), [text], null);
    });
  }
}
