/** Checks that each ordered index is a valid tree of pages. */
import { MAX_ELEMENTS } from '../../common/policy';
import { keyExists, type Predicate } from '../../engine/commit/call';
import type { Plan } from '../../engine/commit/plan';
import { plainRead, ReadKind } from '../../engine/read/reader';
import { WHOLE } from '../../indexes/btree/btree';
import { membersOf, type Range } from '../../indexes/btree/directory';
import { IndexPage, SENTINEL } from '../../indexes/btree/page';
import { scanEntity } from '../key-scan';
import { DAMAGED, orDamaged, predicatesPass, typeOf } from '../tolerant-reads';
import { freshDirectory, type CheckedTree, type CheckPass } from './check-pass';
import type { ProblemKind } from './report';

/** Passes while a page holds a member (1), or does not (0). */
export function pageHas({ key }: IndexPage, member: string, count: 0 | 1): Predicate {
  const read = { name: 'ZLEXCOUNT', key, args: [`[${member}`, `[${member}`] };
  return { read, min: count, max: count };
}

/**
 * Visits every page that stays in a tree during the walk, while writers split and remove others.
 */
class PageWalk {
  readonly seen = new Set<string>();

  constructor(
    private readonly pass: CheckPass,
    private readonly tree: CheckedTree,
  ) {}

  /** False if the page is gone. */
  async visit(page: IndexPage, range: Range): Promise<boolean> {
    const { key } = page;
    const ask = (name: string, ...args: string[]) => plainRead({ name, key, args });
    const replies = await orDamaged(
      this.tree.partition.reader.text([
        ask('ZCARD'),
        ask('ZCOUNT', '0', '0'),
        ask('ZSCORE', SENTINEL),
        ask('ZRANGEBYLEX', '(', `(${range.min}`, 'LIMIT', '0', '1'),
        ask('ZRANGEBYLEX', `[${range.max}`, '+', 'LIMIT', '0', '1'),
      ]),
    );
    if (replies === DAMAGED) return this.reportDamage('wrong-type', page);
    const [size, unscored, sentinel, ...outside] = replies;
    if (size === 0) return false;
    if ((size as number) > MAX_ELEMENTS) return this.reportDamage('oversize-page', page);
    if (unscored !== size || Boolean(sentinel) !== (page.level === 0)) {
      return this.reportDamage('damaged-page', page);
    }
    if (page.level !== 0) return this.descend(page, range);
    for (const member of outside.flatMap((reply) => membersOf(reply)!)) {
      if (await this.isMisplaced(page, member)) return this.reportDamage('misplaced-member', page);
    }
    this.seen.add(key);
    return true;
  }

  private async descend(directory: IndexPage, range: Range): Promise<boolean> {
    const { reader } = this.tree.partition;
    const listing = {
      name: 'ZRANGE',
      keys: [directory.key],
      args: ['0', '-1'],
      kind: ReadKind.page,
    };
    for (let gone: IndexPage[] = []; ;) {
      const entries = membersOf((await reader.text([listing]))[0]);
      if (!entries) return false;
      // A page is removed atomically with its entry and ids are never reused, so this one is lost.
      for (const page of gone)
        if (entries.includes(page.entry)) this.reportDamage('missing-page', page);
      directory.setEntries(entries);
      const { children } = directory;
      const ceiling = directory.parent ? directory.level : Infinity;
      if (!children.every(({ level }) => level < ceiling))
        return this.reportDamage('damaged-page', directory);
      gone = [];
      const visit = async (page: IndexPage, i: number) => {
        if (this.seen.has(page.key)) return;
        const min = i > 0 && page.bound > range.min ? page.bound : range.min;
        const next = children[i + 1]?.bound ?? range.max;
        if (!(await this.visit(page, { min, max: next < range.max ? next : range.max })))
          gone.push(page);
      };
      if (children[0].level === 0) await Promise.all(children.map(visit));
      else for (const [i, page] of children.entries()) await visit(page, i);
      if (gone.length > 0) continue;
      this.seen.add(directory.key);
      return true;
    }
  }

  /**
   * A page's range grows when a neighbour is removed, so this confirms that another page owns the
   * member.
   */
  private async isMisplaced(page: IndexPage, member: string): Promise<boolean> {
    const { partition, index } = this.tree;
    const home = await orDamaged(freshDirectory(partition, index).locate(member));
    if (member >= WHOLE.max) return true;
    if (!home || home === DAMAGED || home.page.key === page.key) return false;
    return predicatesPass(partition, [keyExists(home.page.key, 1), pageHas(page, member, 1)]);
  }

  private reportDamage(kind: ProblemKind, { key }: IndexPage): true {
    this.seen.add(key);
    this.tree.broken = true;
    this.pass.reportPages({ kind, index: this.tree.index.name, key });
    return true;
  }
}

async function checkTree(pass: CheckPass, tree: CheckedTree, keys: Iterable<string>) {
  const { partition } = tree;
  const index = tree.index.name;
  const root = new IndexPage(partition.keys.index(index), () => undefined);
  const walk = new PageWalk(pass, tree);
  const rooted = await walk.visit(root, WHOLE);
  if (tree.broken) return;
  // A page that exists both before and after the walk, and was not visited, is an orphan.
  const unvisited = [...keys].filter((key) => !walk.seen.has(key));
  const types = await Promise.all(unvisited.map((key) => typeOf(partition, key)));
  const orphans = unvisited.filter((_, i) => types[i] !== 'none');
  if (pass.isRebuilding(index)) {
    if (!pass.repair) return;
    const unlink = (key: string, plan: Plan) => void plan.run({ name: 'UNLINK', key });
    await Promise.all(orphans.map((key) => partition.commit((plan) => unlink(key, plan))));
  } else if (orphans.length > 0 && !rooted) reportLostRoot(pass, tree);
  else for (const key of orphans) pass.reportPages({ kind: 'orphan-page', index, key });
}

export function reportLostRoot(pass: CheckPass, tree: CheckedTree): void {
  tree.broken = true;
  pass.reportPages({ kind: 'missing-page', index: tree.index.name, key: tree.directory.root.key });
}

export async function checkPages(pass: CheckPass): Promise<void> {
  const pages = new Map(pass.allTrees.map((tree) => [tree, new Set<string>()]));
  for await (const keys of scanEntity(pass.layout, 'index')) {
    for (const { key, partition, index, page } of keys) {
      if (page !== undefined) pages.get(pass.tree(partition, index!))?.add(key);
    }
  }
  for (const [tree, keys] of pages) await checkTree(pass, tree, keys);
}
