import type { Finding, Guard, Plan, Test } from '../../engine/commit/plan';
import { NO_ARGS, ReadKind, type Read } from '../../engine/read/reader';
import type { Driver } from '../../redis/driver';
import { Directory, membersOf, type Piece, type Range } from './directory';
import { FirstPage } from './first-page';
import { TOP } from '../member';
import { Page } from './page';
import { PageKeeper, type IndexHome } from './page-maintainer';

export type { Range };

/** Every member of an index. */
export const WHOLE: Range = { min: '', max: TOP };

/** The most pages that one step reads. */
const STEP_PAGES = 128;

/** Redis's bounds for a range. They leave out the empty member that each leaf holds. */
function lexBounds({ min, max }: Range): [string, string] {
  return [min === '' ? '(' : `[${min}`, `(${max}`];
}

function readRange(piece: Piece, reverse: boolean, limit: number): Read {
  const [min, max] = lexBounds(piece);
  return {
    name: reverse ? 'ZREVRANGEBYLEX' : 'ZRANGEBYLEX',
    keys: [piece.page.key],
    args: [reverse ? max : min, reverse ? min : max, 'LIMIT', '0', String(limit)],
    kind: ReadKind.page,
  };
}

/** The size of a whole page includes its empty member. */
function countPiece(piece: Piece, whole: boolean): Read {
  const [name, args] = whole ? ['ZCARD', NO_ARGS] : ['ZLEXCOUNT', lexBounds(piece)];
  return { name, keys: [piece.page.key], args, kind: ReadKind.page };
}

/** Whether a piece has a neighbour on each side, and so covers all of its page. */
function isInner(pieces: readonly Piece[], i: number): boolean {
  if (i === 0 || i === pieces.length - 1) return false;
  const [before, piece, after] = [pieces[i - 1], pieces[i], pieces[i + 1]];
  if (before.max !== piece.min || after.min !== piece.max) return false;
  return before.page !== piece.page && after.page !== piece.page;
}

/** A set of members in order, of any size, on one hashtag. Its pages show nowhere outside. */
export class OrderedIndex {
  private readonly directory: Directory;
  private readonly keeper: PageKeeper;
  private first: FirstPage | undefined;

  constructor(
    readonly key: string,
    private readonly home: IndexHome,
    driver: Driver,
  ) {
    const root = new Page(key, (page, size) => this.keeper.notice(page, size));
    this.directory = new Directory(root, home.reader, driver);
    this.keeper = new PageKeeper(home, this.directory);
  }

  /**
   * Has a plan add (growth 1) or remove (-1) a member. False if its page is not known yet:
   * await `prepare`, then plan again.
   */
  change(plan: Plan, member: string, growth: 1 | -1): boolean {
    const { page } = this.directory.find(member);
    if (page.level !== 0) {
      if (!this.directory.empty) return false;
      if (!this.first || this.first.spent) this.first = new FirstPage(this.directory, this.keeper);
      this.first.change(plan, member, growth);
      return true;
    }
    this.first = undefined;
    page.sight(member);
    const guard: Guard = {
      kind: 'room',
      container: page,
      growth,
      member,
      remedy: (finding) => this.makeRoom(page, plan, finding),
    };
    plan.guards.push(guard);
    return true;
  }

  /** Finds the page for a member, or that there are none. */
  async prepare(member: string): Promise<void> {
    await this.directory.locate(member);
  }

  /**
   * Up to `limit` members of some ranges, which are given in scan order. It returns fewer only at
   * their end. A member that stays in the index meanwhile is never missed.
   */
  async read(ranges: readonly Range[], reverse: boolean, limit: number): Promise<string[]> {
    let members: string[] = [];
    let remaining = ranges;
    for (let width = 1; remaining.length > 0 && members.length < limit;) {
      const wanted = limit - members.length;
      const { pieces, rest } = await this.directory.cut(remaining, reverse, width);
      const found = await this.fetch(pieces, (piece) => readRange(piece, reverse, wanted));
      if (!found) continue;
      for (const reply of found) members = members.concat(membersOf(reply)!);
      remaining = rest;
      // Each page may give all that is wanted, so only scans that find little get wide.
      width = Math.min(width * 2, STEP_PAGES, members.length * 2 < limit ? STEP_PAGES : 2);
    }
    return members.length > limit ? members.slice(0, limit) : members;
  }

  /**
   * The first `limit` members of some ranges as they were at one instant, so that one which is
   * moving within them is seen once. Undefined if that takes more than one bounded step.
   */
  async snapshot(ranges: readonly Range[], limit: number): Promise<string[] | undefined> {
    for (let width = 1; width <= STEP_PAGES * 2;) {
      const { pieces, rest } = await this.directory.cut(ranges, false, width);
      const found = await this.fetch(pieces, (piece) => readRange(piece, false, limit));
      if (!found) continue;
      const members = found.flatMap((reply) => membersOf(reply)!);
      if (members.length >= limit || rest.length === 0) return members.slice(0, limit);
      width *= 2;
    }
    return undefined;
  }

  /**
   * Up to `limit` members of a range. If that is all of them, the tests pass for as long as its
   * pages stay and it holds as many. A plan that relies on them must be sent alone.
   */
  async survey(range: Range, limit: number): Promise<{ members: string[]; tests: Test[] }> {
    const found: { members: string[]; tests: Test[] } = { members: [], tests: [] };
    const expect = (read: Test['read'], reply: number) =>
      found.tests.push({ read, min: reply, max: reply });
    for (let remaining = [range]; remaining.length > 0 && found.members.length < limit;) {
      const { pieces, rest } = await this.directory.cut(remaining, false, 4);
      if (pieces.length === 0) expect({ name: 'EXISTS', key: this.key }, 0);
      const replies = await this.fetch(pieces, (piece) => readRange(piece, false, limit));
      if (!replies) continue;
      pieces.forEach((piece, i) => {
        const [{ key }, members] = [piece.page, membersOf(replies[i])!];
        found.members = found.members.concat(members).slice(0, limit);
        expect({ name: 'EXISTS', key }, 1);
        expect({ name: 'ZLEXCOUNT', key, args: lexBounds(piece) }, members.length);
      });
      remaining = rest;
    }
    return found;
  }

  /** How many members some ranges hold. It may stop early once it has passed `enough`. */
  async count(ranges: readonly Range[], enough = Infinity): Promise<number> {
    let total = 0;
    for (let remaining = ranges; remaining.length > 0 && total <= enough;) {
      const { pieces, rest } = await this.directory.cut(remaining, false, STEP_PAGES);
      const found = await this.fetch(pieces, (piece, i) => countPiece(piece, isInner(pieces, i)));
      if (!found) continue;
      for (let i = 0; i < found.length; i++)
        total += (found[i] as number) - (isInner(pieces, i) ? 1 : 0);
      remaining = rest;
    }
    return total;
  }

  /** Finishes the splits and removals that are due. */
  settle(): Promise<void> {
    return this.keeper.settle();
  }

  /** One reply for each piece, from one instant; undefined if a page was gone, so cut again. */
  private async fetch(
    pieces: readonly Piece[],
    read: (piece: Piece, position: number) => Read,
  ): Promise<unknown[] | undefined> {
    const replies = await this.home.reader.text(pieces.map(read));
    if (!replies.includes(false)) return replies;
    const gone = pieces.filter((_, i) => replies[i] === false);
    await Promise.all(gone.map(({ page }) => this.directory.missed(page)));
    return undefined;
  }

  private async makeRoom(page: Page, plan: Plan, { size }: Finding): Promise<void> {
    if (size === 0) return this.directory.missed(page);
    if (!page.parent!.children.includes(page)) return;
    const incoming = plan.guards.flatMap((guard) =>
      guard.kind === 'room' && guard.container === page && guard.growth > 0 ? guard.member! : [],
    );
    return this.keeper.splitLeaf(page, size, incoming);
  }
}
