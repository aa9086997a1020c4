import { readMembers } from '../../tools/check/members';
import { ID_INDEX } from '../../indexes/kinds/ordered';
import { idOfMember } from '../../indexes/member';
import { WHOLE } from '../../indexes/btree/btree';
import type { Layout } from '../layout';
import type { Shard } from '../partition';

/** The ids of one partition that come after a member of its id index, a step at a time. */
export async function* readIds(
  layout: Layout,
  shard: Shard,
  after?: string,
): AsyncGenerator<string[]> {
  for await (const members of readMembers(layout, shard, ID_INDEX, after)) {
    yield members.map((member) => idOfMember(layout.idType, member));
  }
}

export async function* readAllIds(layout: Layout): AsyncGenerator<string[]> {
  for (const shard of layout.shards) yield* readIds(layout, shard);
}

/** How many ids there are, if the id index can tell. */
export async function countIds({ shards, rebuilding }: Layout): Promise<number | undefined> {
  if (rebuilding.includes(ID_INDEX)) return undefined;
  const counts = await Promise.all(shards.map((shard) => shard.index(ID_INDEX).count([WHOLE])));
  return counts.reduce((sum, count) => sum + count);
}
