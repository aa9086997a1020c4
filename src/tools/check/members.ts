/** Compares records with ordered indexes, in both directions. */
import type { Stored } from '../../schema/codec/types';
import { ID_INDEX } from '../../indexes/kinds/ordered';
import { membersOf } from '../../indexes/btree/directory';
import { END, idOfMember } from '../../indexes/member';
import { OrderedIndex, WHOLE } from '../../indexes/btree/btree';
import type { Page } from '../../indexes/btree/page';
import { ReadKind } from '../../engine/read/reader';
import type { Layout } from '../../records/layout';
import { DEADLINE_INDEX, type Shard } from '../../records/partition';
import type { Note } from '../../records/expiry/note';
import { backfill, commitIf, membersIn } from './backfill';
import type { Inspection, Suspicion, Tree } from './inspection';
import { pageHas, reportLostRoot } from './pages';
import { DAMAGED, exists, holds, loadEach, noted, readNote, unchanged } from './probe';

/** A record that was read whole. */
export interface Loaded {
  readonly id: string;
  readonly stored: Stored;
}

/** Members or records in one step. */
export const STEP = 500;

/** The members of an index in order, a step at a time. It reads one that is being rebuilt, too. */
export async function* readMembers(layout: Layout, shard: Shard, name: string, after?: string) {
  const index = new OrderedIndex(shard.keys.index(name), shard, layout.context.link.driver);
  for (let last = after; ;) {
    const min = last === undefined ? WHOLE.min : `${last}\0`;
    const members = await index.read([{ min, max: WHOLE.max }], false, STEP);
    if (members.length > 0) yield members;
    if (members.length < STEP) return;
    last = members.at(-1);
  }
}

/** Which of some members a tree lacks, each with the page that should hold it, if there is one. */
export async function findAbsent({ directory, shard }: Tree, members: readonly string[]) {
  const absent = new Map<string, Page | undefined>();
  for (let left = members; left.length > 0;) {
    const byPage = new Map<Page, string[]>();
    for (const member of left) {
      let page: Page | undefined = directory.find(member).page;
      if (page.level !== 0) page = (await directory.locate(member))?.page;
      if (!page) {
        for (const one of left) absent.set(one, undefined);
        return absent;
      }
      if (!byPage.get(page)?.push(member)) byPage.set(page, [member]);
    }
    const ask = async ([page, some]: [Page, string[]]) => {
      const keys = [page.key];
      const args = some.slice(0, STEP);
      const [there, scores] = await shard.reader.text([
        { name: 'EXISTS', keys, args: [], kind: ReadKind.plain },
        { name: 'ZMSCORE', keys, args, kind: ReadKind.plain },
      ]);
      if (!there) return directory.missed(page).then(() => some);
      membersOf(scores)!.forEach((score, i) => score || absent.set(args[i], page));
      return some.slice(STEP);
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
  const { name: index, shard } = tree;
  const rebuilding = inspection.isRebuilding(index);
  if (!inspection.isComparable(tree)) return [];
  const wanted = records.map(({ id, stored }) =>
    membersIn(layout, index, layout.idPart(id), stored),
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
      const gap = page ? [exists(page.key, 1), pageHas(page, member, 0)] : [exists(key, 0)];
      if (!(await holds(shard, [unchanged(layout, id, stored), ...gap]))) return false;
      if (page || rebuilding) return true;
      reportLostRoot(inspection, tree);
      return false;
    };
    const sighting = { kind: 'missing-member', index, id, key } as const;
    return [{ item: id, sighting, confirm, mend: () => backfill(layout, id, stored, [index]) }];
  });
}

/** Whether the sweep of an expired record will remove a member. */
function isNoted(layout: Layout, name: string, id: string, note: Note, member: string): boolean {
  const members = [ID_INDEX, DEADLINE_INDEX].includes(name)
    ? membersIn(layout, name, layout.idPart(id), { row: [], stamp: note.stamp })
    : noted(note, name).members;
  return members.includes(member);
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
  const { name: index, shard, directory } = tree;
  const own = id !== undefined && layout.shardOf(id) === shard;
  const tests = own ? [unchanged(layout, id, stored)] : [];
  if (own && !stored) {
    const { note, unchanged: sameNote } = await readNote(shard, id);
    if (note && note !== DAMAGED && isNoted(layout, index, id, note, member)) return [];
    tests.push(sameNote);
  }
  const kind = own && !stored && index === ID_INDEX ? 'missing-record' : 'extra-member';
  const key = kind === 'missing-record' ? shard.keys.record(id!).key : directory.root.key;
  if ((await findAbsent(tree, [member])).size > 0) return [];
  const { page } = directory.find(member);
  return [
    {
      item: member,
      sighting: { kind, index, id, key },
      confirm: () => holds(shard, [...tests, pageHas(page, member, 1)]),
      mend: () => commitIf(shard, tests, (draft) => draft.index(shard.index(index), member, -1)),
    },
  ];
}

/** Looks for members that no record bears out. It gives how many members' records are there. */
export async function checkMembers(inspection: Inspection, tree: Tree, members: string[]) {
  const { layout } = inspection;
  const { name, shard } = tree;
  const paths = layout.indexes.find((index) => index.name === name)?.paths ?? [];
  const positions = [...new Set(paths.map((path) => path.positions[0]))];
  let live: number | undefined;
  await inspection.examine(members, async (some) => {
    const ids = some.map((member) => ownerOf(layout, member));
    const own = [...new Set(ids)].filter(
      (id) => id !== undefined && layout.shardOf(id) === shard,
    ) as string[];
    const loaded = await loadEach(layout, own, positions);
    const records = new Map(own.map((id, i) => [id, loaded[i]]));
    live ??= loaded.filter(Boolean).length;
    const borne = new Set(
      own.flatMap((id, i) => {
        const stored = loaded[i];
        return stored && stored !== DAMAGED
          ? membersIn(layout, name, layout.idPart(id), stored)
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
