/** A page's bound is a copy of a member, so it keeps that member's values after the member is gone. */
import type { Plan } from '../../engine/commit/plan';
import { ReadKind } from '../../engine/read/reader';
import type { Driver } from '../../redis/driver';
import { Directory, membersOf, type Range } from './directory';
import { IndexPage } from './page';
import type { TreeHost } from './page-maintainer';
import { planRaisedBound, planRemoval, planUnboundedFirst } from './page-plans';

const FIRST_MEMBER = ['1', '1'];

/** A page whose bound is in a range, as Redis has the directories now. */
async function findBound(
  directory: Directory,
  page: IndexPage,
  range: Range,
): Promise<IndexPage | 'stale' | undefined> {
  if (!(await directory.read(page))) return page.parent && 'stale';
  const pages = page.children.slice(
    page.childAt(range.min, false),
    page.childAt(range.max, true) + 1,
  );
  const found = pages.find(({ bound }) => bound >= range.min && bound < range.max);
  if (found) return found;
  for (const child of pages.filter(({ level }) => level > 0)) {
    const below = await findBound(directory, child, range);
    if (below) return below;
  }
  return undefined;
}

/** The next step towards replacing a page's bound. `'occupied'` if the range has members again. */
async function planStep(
  host: TreeHost,
  directory: Directory,
  page: IndexPage,
  { max }: Range,
): Promise<Plan | 'stale' | 'occupied'> {
  if (page.parent!.children[0] === page) return planUnboundedFirst(host, page);
  let leaf = page;
  for (; leaf.level > 0; leaf = leaf.children[0]) if (!(await directory.read(leaf))) return 'stale';
  const read = { name: 'ZRANGE', keys: [leaf.key], args: FIRST_MEMBER, kind: ReadKind.page };
  const members = membersOf((await host.reader.text([read]))[0]);
  if (!members) return directory.onMissing(leaf).then(() => 'stale' as const);
  if (members.length === 0) return planRemoval(host, leaf).plan;
  return members[0] < max ? 'occupied' : planRaisedBound(host, page, leaf, members[0]);
}

/** Removes every bound that lies in a range with no members, given the key of the index's root. */
export async function removeVacatedBounds(
  host: TreeHost,
  key: string,
  driver: Driver,
  range: Range,
): Promise<void> {
  const directory = new Directory(new IndexPage(key, () => undefined), host.reader, driver);
  for (let page; (page = await findBound(directory, directory.root, range));) {
    const step = page === 'stale' ? page : await planStep(host, directory, page, range);
    if (step === 'occupied') return;
    // A plan that fails has met a change of the directories, which the next search reads.
    if (step !== 'stale') await host.committer.tryCommit(step);
  }
}
