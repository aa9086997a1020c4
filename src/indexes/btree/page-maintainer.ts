import { clearTimeout, setTimeout } from '../../common/timers';
import type { Committer } from '../../engine/commit/committer';
import type { Reader } from '../../engine/read/reader';
import { chooseCuts, cutRanks, type LeafCuts } from './cuts';
import type { Directory, PageRange } from './directory';
import type { IndexPage } from './page';
import {
  planCreation,
  planDirectorySplit,
  planLeafSplit,
  planRemoval,
  type PagePlanTarget,
} from './page-plans';

/** All that a B+ tree needs from the partition that it lives in. */
export interface TreeHost extends PagePlanTarget {
  readonly reader: Reader;
  readonly committer: Committer;
  /** The size past which a leaf is split. */
  readonly pageSize: number;
  /** Whether pages should be in Redis's listpack encoding. */
  readonly compact: boolean;
}

/** Redis keeps a sorted set as a listpack up to 128 entries, by default. */
export const LISTPACK_ENTRIES = 128;

/**
 * A split makes other writers' plans for that page fail. Delaying it keeps splits rare on a page that
 * all writers use, such as the last page of an index on rising values.
 */
const SPLIT_DELAY_MS = 25;
/** How many members over its limit a page may hold before it is split without delay. */
const OVERRUN = 900;

/** Splits an index's full pages and removes its empty ones, in the background. */
export class PageMaintainer {
  /** The pages to split or remove, with their sizes. */
  private readonly due = new Map<IndexPage, number>();
  private readonly splitting = new Map<IndexPage, Promise<void>>();
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  /** Whether this store has written to the index. */
  private writes = false;

  constructor(
    private readonly host: TreeHost,
    private readonly directory: Directory,
  ) {}

  /** Schedules a page's split or removal, if its size calls for one. */
  observe(page: IndexPage, size: number): void {
    this.writes = true;
    const limit = this.limit(page);
    if (size <= limit && (size > 1 || page.level !== 0)) {
      // Redis never turns a skip list back into a listpack, so a leaf that was too large stays due.
      const staysDue =
        this.host.compact && size > limit * 0.75 && (this.due.get(page) ?? 0) > limit;
      if (!staysDue) this.due.delete(page);
      return;
    }
    this.due.set(page, size);
    if (size > limit + Math.min(OVERRUN, limit * 7)) void this.run();
    else this.schedule();
  }

  /**
   * Schedules the removal of a leaf that a read found empty, as the store that emptied it may have
   * died first. A store that only reads the index leaves it to the others.
   */
  observeEmpty({ page, min }: PageRange): void {
    if (!this.writes) return;
    page.setAnchor(min);
    this.observe(page, 1);
  }

  /** Does all the work that is due. */
  async flush(): Promise<void> {
    while (this.running || this.due.size > 0) await this.run();
  }

  /** Creates the first leaf of an empty index. */
  async create(): Promise<void> {
    await this.host.committer.tryCommit(planCreation(this.host, this.directory.root));
  }

  /** Splits a leaf of about `size` members, so that `incoming` members fit too. */
  splitLeaf(leaf: IndexPage, size: number, incoming: readonly string[] = []): Promise<void> {
    let split = this.splitting.get(leaf);
    if (!split) {
      split = this.cutLeaf(leaf, size, incoming).finally(() => this.splitting.delete(leaf));
      this.splitting.set(leaf, split);
    }
    return split;
  }

  private limit(page: IndexPage): number {
    const { pageSize } = this.host;
    return page.level === 0 ? pageSize : Math.min(pageSize, LISTPACK_ENTRIES);
  }

  private schedule(): void {
    this.timer ??= setTimeout(() => void this.run(), SPLIT_DELAY_MS).unref();
  }

  private run(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    return (this.running ??= this.round()
      // Giving up is safe: the next write to a full page, or read of an empty one, schedules it again.
      .catch(() => this.due.clear())
      .finally(() => {
        this.running = undefined;
        if (this.due.size > 0) this.schedule();
      }));
  }

  private async round(): Promise<void> {
    const work = [...this.due];
    this.due.clear();
    const full = work.filter(([page, size]) => page.level === 0 && size > 1);
    await Promise.all(full.map(([page, size]) => this.splitLeaf(page, size)));
    for (const [page, size] of work) {
      if (page.level !== 0) await this.splitDirectory(page);
      else if (size <= 1) await this.remove(page);
    }
  }

  private async cutLeaf(leaf: IndexPage, size: number, incoming: readonly string[]): Promise<void> {
    const chosen = await chooseCuts(this.host, leaf, size, incoming);
    if (!chosen) return this.directory.onMissing(leaf);
    // The leaf has shrunk since its size was read, perhaps to nothing. The removal's guard tells.
    if (chosen.cuts.length === 0) return this.observe(leaf, 1);
    // Pages that are made for incoming members may well be empty, and must not be removed.
    const replaced = this.replaceLeaf(leaf, chosen, incoming.length === 0).finally(() => {
      leaf.splitting = undefined;
    });
    leaf.splitting = replaced.catch(() => undefined);
    if (await replaced) return;
    // The leaf's directory was split or is full, so find its current parent and schedule both again.
    const moved = await this.directory.relocate(leaf);
    if (!moved) return;
    this.observe(moved.parent!, moved.parent!.children.length);
    this.observe(moved, size);
  }

  /** Commits a split, and puts the new pages in the cached directory. False if a guard failed. */
  private async replaceLeaf(
    leaf: IndexPage,
    { cuts, copyAll, copied }: LeafCuts,
    observeSizes: boolean,
  ): Promise<boolean> {
    const { plan, pages } = planLeafSplit(this.host, leaf, cuts, copyAll);
    plan.effort = copied;
    const { failures, replies: sizes } = await this.host.committer.tryCommit(plan);
    if (failures.length > 0) return false;
    const parent = leaf.parent!;
    const at = parent.children.indexOf(leaf);
    if (at >= 0) parent.children = parent.children.toSpliced(at, 1, ...pages);
    pages.forEach((page, i) => {
      page.setAnchor(cuts[Math.max(i - 1, 0)], i === 0);
      page.inheritAdditions(leaf);
      if (observeSizes) this.observe(page, Number(sizes[i]));
    });
    return true;
  }

  private async splitDirectory(page: IndexPage): Promise<void> {
    if (!(await this.directory.read(page))) return;
    const { children } = page;
    const firsts = cutRanks(children.length, this.limit(page), page.last).map((i) => children[i]);
    if (firsts.length === 0) return;
    await this.host.committer.tryCommit(planDirectorySplit(this.host, page, firsts));
    const above = page.parent ?? page;
    await this.directory.read(above);
    this.observe(above, above.children.length);
  }

  private async remove(leaf: IndexPage): Promise<void> {
    const { plan, top } = planRemoval(this.host, leaf);
    const { failures } = await this.host.committer.tryCommit(plan);
    if (failures.length === 0) await this.directory.read(top);
    // Unless the leaf is gone or no longer empty, the copy of its directories was stale.
    else if (failures[0].guard !== plan.guards[1]) {
      const moved = await this.directory.relocate(leaf);
      if (moved) this.observe(moved, 1);
    }
  }
}
