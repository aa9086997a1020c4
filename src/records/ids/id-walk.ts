import { BTree, WHOLE } from '../../indexes/btree/btree';
import type { IndexReader } from '../../indexes/btree/subtree';
import { ID_INDEX } from '../../indexes/kinds/id';
import { END, TOP } from '../../indexes/member';
import type { Layout } from '../layout';
import type { Partition } from '../partition';
import type { RecordSet } from '../record-set';

/** Members or records in one step of a tool's walk. */
export const WALK_STEP = 500;

/** An index's members in one partition, a step at a time. It reads one that is being rebuilt, too. */
export function walkMembers(partition: Partition, index: string, after?: string) {
  const tree = new BTree(
    partition.keys.index(index),
    partition,
    partition.context.connection.driver,
  );
  return tree.walk(after).batches(WALK_STEP);
}

/** The ids of one partition that come after a member of its id index, a step at a time. */
export async function* readIds(layout: Layout, partition: Partition, after?: string) {
  for await (const members of walkMembers(partition, ID_INDEX, after)) {
    yield members.map((member) => layout.idOfMember(member));
  }
}

export async function* readAllIds(layout: Layout): AsyncGenerator<string[]> {
  for (const partition of layout.partitions.all) yield* readIds(layout, partition);
}

/** How many ids there are, if the id index can tell. */
export async function countIds({ partitions, rebuilding }: Layout): Promise<number | undefined> {
  if (rebuilding.includes(ID_INDEX)) return undefined;
  const counts = partitions.all.map((partition) => partition.tree(ID_INDEX).count([WHOLE]));
  return (await Promise.all(counts)).reduce((sum, count) => sum + count);
}

/** The first id of each partition that has any, or with `highest` the last. */
export async function readEdgeIds(layout: Layout, highest: boolean): Promise<string[]> {
  const reads = layout.partitions.all.map((one) => one.tree(ID_INDEX).read([WHOLE], highest, 1));
  return (await Promise.all(reads)).flat().map((member) => layout.idOfMember(member));
}

/** The highest of some records' numeric ids, or 0. Ids start again in each tenant. */
export async function readHighestId(set: RecordSet): Promise<number> {
  const { layout } = set;
  const inTree = async (tree: IndexReader) => {
    let highest = 0;
    for (let max = TOP; ;) {
      const [member] = await tree.read([{ min: '', max }], true, 1);
      if (member === undefined) return highest;
      highest = Math.max(highest, Number(layout.idValue(set.idOfMember(member))));
      // What is left is the members of earlier tenants.
      max = member.slice(0, member.lastIndexOf(END) + 1);
    }
  };
  return Math.max(...(await Promise.all(set.trees(ID_INDEX).map(inTree))));
}
