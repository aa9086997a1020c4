import { BTree, WHOLE } from '../../indexes/btree/btree';
import { ID_INDEX } from '../../indexes/kinds/id';
import { idOfMember } from '../../indexes/member';
import type { Layout } from '../layout';
import type { Partition } from '../partition';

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
    yield members.map((member) => idOfMember(layout.idType, member));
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

/** The lowest id of each partition that has any, or with `highest` the highest. */
export async function readEdgeIds(layout: Layout, highest: boolean): Promise<string[]> {
  const reads = layout.partitions.all.map((one) => one.tree(ID_INDEX).read([WHOLE], highest, 1));
  return (await Promise.all(reads)).flat().map((member) => idOfMember(layout.idType, member));
}
