import { CorruptRecordError } from '../../common/errors';
import { ReadKind, type Reader } from '../../engine/read/reader';
import type { Driver } from '../../redis/driver';
import { TOP } from '../member';
import type { IndexPage } from './page';

/** The members from `min` up to, but without, `max`. */
export interface Range {
  readonly min: string;
  readonly max: string;
}

/** A page, and a range of members that belong in it. */
export interface PageRange extends Range {
  readonly page: IndexPage;
  /** It is all of the page's range. */
  readonly whole: boolean;
}

/** A leaf that an estimate counts in, and the number of leaves that it stands for. */
export interface LeafSample extends PageRange {
  readonly weight: number;
}

/** How many of the pages between the two ends of a range are sampled, in each directory. */
const SAMPLES = 2;
/** About the fewest pages that a directory has, when it is one of several. */
const DIRECTORY_PAGES = 64;
const EVERYTHING = ['0', '-1'];

/** The members in a page's reply; undefined if the page is gone. */
export function membersOf(reply: unknown): string[] | undefined {
  if (reply === false) return undefined;
  return Array.isArray(reply) ? (reply as string[]) : [];
}

/** This client's cache of an index's directory pages. It is refreshed when a page turns out to be gone. */
export class Directory {
  /** Whether the index had no pages when its root was last read. */
  empty = false;
  private generation: unknown;

  constructor(
    readonly root: IndexPage,
    private readonly reader: Reader,
    private readonly driver: Driver,
  ) {}

  /** The leaf for a member, or else the directory that must be read to find it. */
  find(member: string, below = false): PageRange {
    const generation = this.driver.generation();
    if (generation !== this.generation) {
      // After a failover the new primary may lack recent changes, so cached ranges may be too wide.
      this.generation = generation;
      this.root.children = [];
    }
    let page = this.root;
    let min = '';
    let max = TOP;
    while (page.children.length > 0) {
      const { children } = page;
      const at = page.childAt(member, below);
      page = children[at];
      if (at > 0 && page.bound > min) min = page.bound;
      if (at + 1 < children.length && children[at + 1].bound < max) max = children[at + 1].bound;
    }
    return { page, min, max, whole: true };
  }

  /** The leaf for a member; undefined if the index has no pages. */
  async locate(member: string, below = false): Promise<PageRange | undefined> {
    for (;;) {
      const piece = this.find(member, below);
      if (piece.page.level === 0) return piece;
      if (!(await this.read(piece.page)) && piece.page === this.root) return undefined;
    }
  }

  /** Finds a leaf again, and rereads each directory above it. Undefined if it is gone. */
  async relocate(leaf: IndexPage): Promise<IndexPage | undefined> {
    // The leaf may now be under other directories than its old ones, whose copies can be stale too.
    let page = this.root;
    while (page.level !== 0) {
      const exists = await this.read(page);
      if (!exists && page === this.root) return undefined;
      page = (exists && page.children[page.childAt(leaf.anchor, leaf.anchorIsPast)]) ?? this.root;
    }
    if (page.key !== leaf.key) return undefined;
    page.setAnchor(leaf.anchor, leaf.anchorIsPast);
    return page;
  }

  /** Reads a directory afresh. Undefined if it is gone, in which case its parent is read too. */
  async read(directory: IndexPage): Promise<string[] | undefined> {
    const { key } = directory;
    const read = { name: 'ZRANGE', keys: [key], args: EVERYTHING, kind: ReadKind.page };
    const [reply] = await this.reader.shared(key, () => this.reader.text([read]));
    const entries = membersOf(reply);
    if (directory === this.root) this.empty = !entries;
    if (entries) directory.setEntries(entries);
    else await this.onMissing(directory);
    return entries;
  }

  /** Rereads the parent of a missing page, to find the pages that replaced it. */
  async onMissing(page: IndexPage): Promise<void> {
    const { parent } = page;
    if (!parent) page.children = [];
    else if (parent.children.includes(page) && (await this.read(parent))?.includes(page.entry)) {
      // A page and its directory entry are deleted atomically, so an entry with no page is damage.
      throw new CorruptRecordError(
        'A page of an index is missing (see `key`); run check({ repair: true }) to rebuild it.',
        { key: page.key },
      );
    }
  }

  /** Splits ranges, given in scan order, at page bounds: the first `count` pieces, and the rest. */
  async cut(
    ranges: readonly Range[],
    reverse: boolean,
    count: number,
  ): Promise<{ pieces: PageRange[]; rest: Range[] }> {
    for (;;) {
      const { pieces, rest, unread } = this.cutCached(ranges, reverse, count);
      if (!unread) return { pieces, rest };
      // The directories of one level are read together, so a cold client waits once for each level.
      const read = await Promise.all(Array.from(unread, (page) => this.read(page)));
      if (unread.has(this.root) && !read[0]) return { pieces: [], rest: [] };
    }
  }

  /** The leaves at the ends of a range, and a few that stand for those between them. */
  async sample(range: Range): Promise<LeafSample[]> {
    if (!(await this.locate(range.min))) return [];
    const visit = async (
      page: IndexPage,
      weight: number,
      whole: boolean,
    ): Promise<LeafSample[]> => {
      if (page.level === 0) return [{ ...range, page, weight, whole }];
      if (page.children.length === 0 && !(await this.read(page))) return [];
      const { children } = page;
      if (whole) return visit(children[children.length >> 1], weight * children.length, true);
      const [first, last] = [page.childAt(range.min, false), page.childAt(range.max, true)];
      const inner = Math.max(last - first - 1, 0);
      const count = Math.min(inner, SAMPLES);
      const visits = [...new Set([first, last])].map((at) => visit(children[at], weight, false));
      for (let i = 0; i < count; i++) {
        const at = first + 1 + Math.floor(((i + 0.5) * inner) / count);
        visits.push(visit(children[at], (weight * inner) / count, true));
      }
      return (await Promise.all(visits)).flat();
    };
    return visit(this.root, 1, false);
  }

  /** Cuts ranges by the cached directories. `unread` has those that the first `count` pieces need too. */
  private cutCached(ranges: readonly Range[], reverse: boolean, count: number) {
    const pieces: PageRange[] = [];
    let unread: Set<IndexPage> | undefined;
    for (let i = 0, left = count; i < ranges.length; i++) {
      let { min, max } = ranges[i];
      while (min < max) {
        if (left <= 0) return { pieces, rest: [{ min, max }, ...ranges.slice(i + 1)], unread };
        const found = this.find(reverse ? max : min, reverse);
        const piece = {
          page: found.page,
          min: found.min > min ? found.min : min,
          max: found.max < max ? found.max : max,
          whole: found.min >= min && found.max <= max,
        };
        if (piece.page.level === 0) pieces.push(piece);
        else (unread ??= new Set()).add(piece.page);
        left -= piece.page.level !== 0 && piece.whole ? DIRECTORY_PAGES : 1;
        if (reverse) max = piece.min;
        else min = piece.max;
      }
    }
    return { pieces, rest: [], unread };
  }
}
