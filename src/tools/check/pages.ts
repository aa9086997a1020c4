/** Checks that each ordered index is a sound tree of pages. */
import { MAX_ELEMENTS } from '../../common/policy';
import { keyExists, type Predicate } from '../../engine/commit/call';
import type { Plan } from '../../engine/commit/plan';
import { plainRead, ReadKind } from '../../engine/read/reader';
import { WHOLE } from '../../indexes/btree/btree';
import { Directory, membersOf, type Range } from '../../indexes/btree/directory';
import { IndexPage, SENTINEL } from '../../indexes/btree/page';
import { scanEntity } from './entity-scan';
import type { Inspection, Tree } from './inspection';
import { DAMAGED, holds, orDamaged, typeOf } from './probe';
import type { ProblemKind } from './report';

/** Passes while a page holds a member (1), or does not (0). */
export function pageHas({ key }: IndexPage, member: string, count: 0 | 1): Predicate {
  const read = { name: 'ZLEXCOUNT', key, args: [`[${member}`, `[${member}`] };
  return { read, min: count, max: count };
}

/** Visits every page that stays in a tree meanwhile, however others split or go. */
class Walk {
  readonly seen = new Set<string>();

  constructor(
    private readonly inspection: Inspection,
    private readonly tree: Tree,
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
    if (replies === DAMAGED) return this.fault('wrong-type', page);
    const [size, unscored, sentinel, ...outside] = replies;
    if (size === 0) return false;
    if ((size as number) > MAX_ELEMENTS) return this.fault('oversize-page', page);
    if (unscored !== size || Boolean(sentinel) !== (page.level === 0)) {
      return this.fault('damaged-page', page);
    }
    if (page.level !== 0) return this.descend(page, range);
    for (const member of outside.flatMap((reply) => membersOf(reply)!)) {
      if (await this.isMisplaced(page, member)) return this.fault('misplaced-member', page);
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
      // Ids are never reused, and a page goes in the same step as its entry.
      for (const page of gone) if (entries.includes(page.entry)) this.fault('missing-page', page);
      directory.setEntries(entries);
      const { children } = directory;
      const ceiling = directory.parent ? directory.level : Infinity;
      if (!children.every(({ level }) => level < ceiling))
        return this.fault('damaged-page', directory);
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

  /** A page's range grows when a neighbour goes, so the member must be another live page's. */
  private async isMisplaced(page: IndexPage, member: string): Promise<boolean> {
    const { partition, name } = this.tree;
    const root = new IndexPage(partition.keys.index(name), () => undefined);
    const fresh = new Directory(
      root,
      partition.reader,
      this.inspection.layout.context.connection.driver,
    );
    const home = await orDamaged(fresh.locate(member));
    if (member >= WHOLE.max) return true;
    if (!home || home === DAMAGED || home.page.key === page.key) return false;
    return holds(partition, [keyExists(home.page.key, 1), pageHas(page, member, 1)]);
  }

  private fault(kind: ProblemKind, { key }: IndexPage): true {
    this.seen.add(key);
    this.tree.broken = true;
    this.inspection.reportPages({ kind, index: this.tree.name, key });
    return true;
  }
}

async function checkTree(inspection: Inspection, tree: Tree, keys: Iterable<string>) {
  const { partition, name: index } = tree;
  const root = new IndexPage(partition.keys.index(index), () => undefined);
  const walk = new Walk(inspection, tree);
  const rooted = await walk.visit(root, WHOLE);
  if (tree.broken) return;
  // A page that was there before the walk and is still there after it should have been met.
  const unmet = [...keys].filter((key) => !walk.seen.has(key));
  const types = await Promise.all(unmet.map((key) => typeOf(partition, key)));
  const orphans = unmet.filter((_, i) => types[i] !== 'none');
  if (inspection.isRebuilding(index)) {
    if (!inspection.repair) return;
    const unlink = (key: string, plan: Plan) => void plan.run({ name: 'UNLINK', key });
    await Promise.all(orphans.map((key) => partition.commit((plan) => unlink(key, plan))));
  } else if (orphans.length > 0 && !rooted) reportLostRoot(inspection, tree);
  else for (const key of orphans) inspection.reportPages({ kind: 'orphan-page', index, key });
}

export function reportLostRoot(inspection: Inspection, tree: Tree): void {
  tree.broken = true;
  inspection.reportPages({ kind: 'missing-page', index: tree.name, key: tree.directory.root.key });
}

export async function checkPages(inspection: Inspection): Promise<void> {
  const pages = new Map(inspection.allTrees.map((tree) => [tree, new Set<string>()]));
  for await (const keys of scanEntity(inspection.layout, 'idx:')) {
    for (const { key, partition, rest } of keys) {
      const [, name, page] = rest.split(':');
      if (page !== undefined) pages.get(inspection.tree(partition, name))?.add(key);
    }
  }
  for (const [tree, keys] of pages) await checkTree(inspection, tree, keys);
}
