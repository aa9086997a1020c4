import { types } from 'node:util';
import { ConflictError, LimitError, ValidationError } from '../common/errors';
import type { Id } from '../common/id';
import { checkArgument, wholeNumber, type Rule } from '../common/options';
import { MAX_ELEMENTS } from '../common/policy';
import type { WriteOptions } from '../common/ttl';
import { checkOptionNames } from '../query/parse';
import type { TypeSpec } from '../schema/decorators/fields';
import { Collection, SORTED_SET } from './core/collection';
import type { Definition, Kind } from './core/definition';
import { IN_SORTED_SET, Increment } from './core/increment';
import { checkedList, MEMBER_RULES, type MemberOptions } from './core/options';
import { itemsOf } from './core/pages';
import { isNil, PAGE } from './core/reads';
import { Members } from './core/values';
import type { Write } from './core/write';
import { periodName, PERIODS, type Period } from './period';
import { readRanks, readSums, readTopSums, type Scored } from './ranking';
import type { Ledger } from './transaction/ledger';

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

export const LEADERBOARD: Kind<LeaderboardOptions> = {
  name: 'leaderboard',
  rules: {
    ...MEMBER_RULES,
    period: [(value) => PERIODS.includes(value as Period), "'hour', 'day', 'week' or 'month'"],
  },
  deadlines: ['ttl'],
};

/** The most boards in one sum: over a year of days. */
const MAX_BOARDS = 400;
const PERIOD_COUNT = wholeNumber(1, MAX_BOARDS);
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
  readonly values: Members<T>;
  /** @internal */
  protected readonly holder = SORTED_SET;
  /** The time whose period is meant; by default, that of each call. */
  private readonly time: number | undefined;

  /** @internal */
  constructor(definition: Definition<LeaderboardOptions>, values?: Members<T>, time?: number) {
    super(definition);
    this.values = values ?? new Members(definition);
    this.time = time;
  }

  /** The same leaderboard in the period that holds a date. */
  at(date: Date): Leaderboard<T> {
    this.period();
    const time = checkArgument(this.definition.label, 'date', date, DATE).getTime();
    return new Leaderboard(this.definition, this.values, time);
  }

  override keyOf(id: Id): string {
    const { period } = this.definition.options;
    const key = super.keyOf(id);
    return period ? `${key}:${periodName(period, this.time ?? Date.now())}` : key;
  }

  /** Adds to a member's score, which starts at 0, and gives the new one. */
  increment(id: Id, member: T, by = 1, options?: WriteOptions): Promise<number> {
    return this.definition.write('increment', id, (ledger) =>
      this.incrementing(id, member, by, options).commit(ledger),
    );
  }

  /** Replaces a member's score, and says whether the member is new. */
  set(id: Id, member: T, score: number, options?: WriteOptions): Promise<boolean> {
    return this.definition.write('set', id, async (ledger) => {
      const text = this.values.encode(member);
      const write = this.setting(id, text, score, options);
      return (await this.put(write, [text], String(score), ledger)) > 0;
    });
  }

  /** Removes a member, and says whether it was there. */
  remove(id: Id, member: T): Promise<boolean> {
    return this.definition.write('remove', id, async (ledger) => {
      const text = this.values.encode(member);
      return (await this.put(this.removal(id, text), [text], null, ledger)) > 0;
    });
  }

  /** A member's score, or `null`. Over several ids or periods it is the sum. */
  score(id: Id | readonly Id[], member: T, options?: PeriodsOptions): Promise<number | null> {
    const { definition } = this;
    return definition.read('score', id, async (ledger) => {
      const [keys, text] = [this.keysOf(id, options), this.values.encode(member)];
      if (ledger) return this.scoreIn(ledger, keys, text);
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
      const place = await this.placeOf(this.keyOf(id), this.values.encode(member));
      return place === null ? null : place + 1;
    });
  }

  /** A member with up to `reach` neighbours on each side. Empty if it is not on the board. */
  around(id: Id, member: T, reach = 2): Promise<Standing<T>[]> {
    const { label, reads, context } = this.definition;
    return this.definition.run('around', id, async () => {
      const [key, text] = [this.keyOf(id), this.values.encode(member)];
      checkArgument(label, 'reach', reach, REACH);
      // The member may move between the two reads, so each new try reads further around it.
      for (let attempt = 0; attempt < context.policy.maxAttempts; attempt++) {
        const place = await this.placeOf(key, text);
        if (place === null) return [];
        const width = reach + Math.min(2 ** attempt - 1, PAGE);
        const offset = Math.max(place - width, 0);
        const asked = place - offset + width + 1;
        const page = await readRanks(reads, key, offset, asked);
        const at = page.findIndex((one) => one.text === text);
        const cut = (at < reach && offset > 0) || at + reach >= asked;
        if (at < 0 || cut) continue;
        const first = Math.max(at - reach, 0);
        return this.standings(page.slice(first, at + reach + 1), offset + first, key);
      }
      const message = `Other writers kept moving a member of ${label}; try again.`;
      throw new ConflictError(message, { entity: label, id });
    });
  }

  /** Every member from the best down, in bounded memory. */
  async *iterate(id: Id): AsyncGenerator<Standing<T>, void> {
    yield* itemsOf(this.definition, 'iterate', id, this.pages(this.keyOf(id)), (page) => page);
  }

  /** @internal */
  incrementing(id: Id, member: T, by: number, options?: WriteOptions): Increment {
    const { definition } = this;
    const text = this.values.encode(member);
    const write = this.write(id).within(SORTED_SET, [text]);
    const step = checkArgument(definition.label, 'step', by, SCORE);
    return new Increment(write, IN_SORTED_SET, step, text, definition.lifetimeOf(options));
  }

  /** @internal */
  async scoreIn(ledger: Ledger, keys: readonly string[], text: string): Promise<number | null> {
    const raws = await Promise.all(keys.map((key) => ledger.read('zscore', key, text)));
    const scores = raws.flatMap((raw) => (raw === null ? [] : Number(raw.toString())));
    return scores.length === 0 ? null : this.safe(scores.reduce((sum, score) => sum + score));
  }

  /** @internal */
  setting(id: Id, text: string, score: number, options?: WriteOptions): Write {
    const { definition } = this;
    const args = [String(checkArgument(definition.label, 'score', score, SCORE)), text];
    const write = this.write(id).on(SORTED_SET, [text]).ask('ZADD', args);
    return write.live(definition.lifetimeOf(options));
  }

  /** @internal */
  removal(id: Id, text: string): Write {
    return this.write(id).on(SORTED_SET).ask('ZREM', [text]).freeing();
  }

  private period(): Period {
    const { label: entity, options } = this.definition;
    if (options.period) return options.period;
    throw new ValidationError(`${entity} has no periods; give it a \`period\`.`, { entity });
  }

  private keysOf(id: Id | readonly Id[], options: PeriodsOptions = {}): string[] {
    const { definition } = this;
    const { label } = definition;
    const { periods } = checkOptionNames(label, options, ['periods']) as PeriodsOptions;
    const ids = Array.isArray(id) ? checkedList<Id>(label, 'ids', id, MAX_BOARDS) : [id as Id];
    if (periods === undefined) return [...new Set(ids.map((one) => this.keyOf(one)))];
    const [period, time] = [this.period(), this.time ?? Date.now()];
    const length = checkArgument(label, 'periods', periods, PERIOD_COUNT);
    const names = Array.from({ length }, (_, back) => periodName(period, time, back));
    const keys = ids.flatMap((one) => names.map((name) => `${definition.keyOf(one)}:${name}`));
    return checkedList(label, 'boards', [...new Set(keys)], MAX_BOARDS);
  }

  private async placeOf(key: string, text: string): Promise<number | null> {
    const place = await this.definition.reads.call('zrevrank', key, [text]);
    return isNil(place) ? null : Number(place);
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
        member: this.values.decode(text, key),
        score: this.safe(score),
        rank: offset + at + 1,
      };
    });
  }
}
