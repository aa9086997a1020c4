/** Compares records with ordered indexes, in both directions. */
import { keyExists } from '../../engine/commit/call';
import { ReadKind } from '../../engine/read/reader';
import { membersOf } from '../../indexes/btree/directory';
import type { IndexPage } from '../../indexes/btree/page';
import { ID_INDEX } from '../../indexes/kinds/id';
import { END, idOfMember } from '../../indexes/member';
import { notedEntries, type ExpiryNote } from '../../records/expiry/note';
import { WALK_STEP } from '../../records/ids/id-walk';
import type { Layout } from '../../records/layout';
import { recordUnchanged } from '../../records/write/record-guard';
import type { Stored } from '../../schema/codec/types';
import { backfill, commitIf } from './backfill';
import type { Inspection, Suspicion, Tree } from './inspection';
import { pageHas, reportLostRoot } from './pages';
import { DAMAGED, holds, loadEach, readNote } from './probe';

/** A record that was read whole. */
export interface Loaded {
  readonly id: string;
  readonly stored: Stored;
}

/** Which of some members a tree lacks, each with the page that should hold it, if there is one. */
export async function findAbsent({ directory, partition }: Tree, members: readonly string[]) {
  const absent = new Map<string, IndexPage | undefined>();
  for (let left = members; left.length > 0;) {
    const byPage = new Map<IndexPage, string[]>();
    for (const member of left) {
      let page: IndexPage | undefined = directory.find(member).page;
      if (page.level !== 0) page = (await directory.locate(member))?.page;
      if (!page) {
        for (const one of left) absent.set(one, undefined);
        return absent;
      }
      if (!byPage.get(page)?.push(member)) byPage.set(page, [member]);
    }
    const ask = async ([page, some]: [IndexPage, string[]]) => {
      const keys = [page.key];
      const args = some.slice(0, WALK_STEP);
      const [there, scores] = await partition.reader.text([
        { name: 'EXISTS', keys, args: [], kind: ReadKind.plain },
        { name: 'ZMSCORE', keys, args, kind: ReadKind.plain },
      ]);
      if (!there) return directory.onMissing(page).then(() => some);
      membersOf(scores)!.forEach((score, i) => score || absent.set(args[i], page));
      return some.slice(WALK_STEP);
    };
    left = (await Promise.all([...byPage].map(ask))).flat();
  }
  return absent;
}

/** The members that records of one partition should have in a tree, and do not. */
export async function suspectMissingMembers(
  inspection: Inspection,
  tree: Tree,
  records: readonly Loaded[],
): Promise<Suspicion<string>[]> {
  const { layout } = inspection;
  const { name: index, partition } = tree;
  const rebuilding = inspection.isRebuilding(index);
  if (!inspection.isComparable(tree)) return [];
  const wanted = records.map(({ id, stored }) =>
    layout.indexNamed(index)!.members(stored, layout.idPart(id)),
  );
  const all = wanted.flat();
  for (const member of all) tree.wanted.add(member);
  const absent = await findAbsent(tree, all);
  if (absent.size === 0) return [];
  const { key } = tree.directory.root;
  return records.flatMap(({ id, stored }, i): Suspicion<string>[] => {
    const member = wanted[i].find((one) => absent.has(one));
    if (member === undefined) return [];
    const page = absent.get(member);
    const confirm = async () => {
      const gap = page ? [keyExists(page.key, 1), pageHas(page, member, 0)] : [keyExists(key, 0)];
      if (!(await holds(partition, [recordUnchanged(layout, id, stored), ...gap]))) return false;
      if (page || rebuilding) return true;
      reportLostRoot(inspection, tree);
      return false;
    };
    const sighting = { kind: 'missing-member', index, id, key } as const;
    return [{ item: id, sighting, confirm, mend: () => backfill(layout, id, stored, [index]) }];
  });
}

/** Whether the sweep of an expired record will remove a member. */
function isNoted(
  layout: Layout,
  name: string,
  id: string,
  note: ExpiryNote,
  member: string,
): boolean {
  return notedEntries(note, layout.indexNamed(name)!, layout.idPart(id)).members.includes(member);
}

/** The id that a member ends in, if it ends in one. */
function ownerOf(layout: Layout, member: string): string | undefined {
  const id = idOfMember(layout.idType, member);
  const part = member.slice(member.lastIndexOf(END) + 1);
  if (layout.idType.kind !== 'string' && !/^-?\d+$/.test(id)) return undefined;
  return layout.idPart(id) === part ? id : undefined;
}

async function suspectMember(
  { layout }: Inspection,
  tree: Tree,
  member: string,
  id: string | undefined,
  stored: Stored | null,
): Promise<Suspicion<string>[]> {
  const { name: index, partition, directory } = tree;
  const own = id !== undefined && layout.partitions.of(id) === partition;
  const tests = own ? [recordUnchanged(layout, id, stored)] : [];
  if (own && !stored) {
    const { note, unchanged: sameNote } = await readNote(partition, id);
    if (note && note !== DAMAGED && isNoted(layout, index, id, note, member)) return [];
    tests.push(sameNote);
  }
  const kind = own && !stored && index === ID_INDEX ? 'missing-record' : 'extra-member';
  const key = kind === 'missing-record' ? partition.locate(id!).key : directory.root.key;
  if ((await findAbsent(tree, [member])).size > 0) return [];
  const { page } = directory.find(member);
  return [
    {
      item: member,
      sighting: { kind, index, id, key },
      confirm: () => holds(partition, [...tests, pageHas(page, member, 1)]),
      mend: () =>
        commitIf(partition, tests, (plan) => partition.tree(index).change(plan, member, -1)),
    },
  ];
}

/** Looks for members that no record bears out. It gives how many members' records are there. */
export async function checkMembers(inspection: Inspection, tree: Tree, members: string[]) {
  const { layout } = inspection;
  const { name, partition } = tree;
  const paths = layout.indexes.find((index) => index.name === name)?.paths ?? [];
  const positions = [...new Set(paths.map((path) => path.positions[0]))];
  let live: number | undefined;
  await inspection.examine(members, async (some) => {
    const ids = some.map((member) => ownerOf(layout, member));
    const own = [...new Set(ids)].filter(
      (id) => id !== undefined && layout.partitions.of(id) === partition,
    ) as string[];
    const loaded = await loadEach(layout, own, positions);
    const records = new Map(own.map((id, i) => [id, loaded[i]]));
    live ??= loaded.filter(Boolean).length;
    const borne = new Set(
      own.flatMap((id, i) => {
        const stored = loaded[i];
        return stored && stored !== DAMAGED
          ? layout.indexNamed(name)!.members(stored, layout.idPart(id))
          : [];
      }),
    );
    const suspects = some.flatMap((member, i) => {
      const stored = records.get(ids[i]!) ?? null;
      if (stored === DAMAGED || borne.has(member)) return [];
      return suspectMember(inspection, tree, member, ids[i], stored);
    });
    return (await Promise.all(suspects)).flat();
  });
  return live ?? 0;
}
