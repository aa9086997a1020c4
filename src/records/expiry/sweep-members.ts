/** One step of a sweep, given as members of a partition's deadline index. */
import { existsAt } from '../../engine/commit/location';
import { Plan } from '../../engine/commit/plan';
import { plainRead } from '../../engine/read/reader';
import { DEADLINE_INDEX } from '../../indexes/kinds/deadline';
import type { Layout } from '../layout';
import type { Partition } from '../partition';
import { sweepRecord } from './sweep-record';

/** Sweeps the records of members that are likely to be gone, and gives the number that it swept. */
export async function sweepMembers(layout: Layout, partition: Partition, members: string[]) {
  let swept = 0;
  const sweeps = members.map(async (member) => {
    const id = layout.idOfMember(member);
    const found = await sweepRecord(layout, id);
    if (found === 'none') await dropMember(partition, id, member);
    if (found === 'swept') swept++;
  });
  await Promise.all(sweeps);
  return swept;
}

/** As `sweepMembers`, where most records are alive. EXISTS does not count as a use for LRU or LFU. */
export async function sweepMissing(layout: Layout, partition: Partition, members: string[]) {
  const exists = await partition.reader.text(
    members.map((one) => plainRead(existsAt(partition.locate(layout.idOfMember(one))))),
  );
  const missing = members.filter((_, i) => !exists[i]);
  return sweepMembers(layout, partition, missing);
}

/** Removes a member that has no note: another process swept it just now, or the note was lost. */
async function dropMember(partition: Partition, id: string, member: string): Promise<void> {
  const plan = new Plan(partition.hashtag).expectOnce(partition.epochGuard).markFreeing();
  plan.expectAbsent(partition.keys.note(id)).locks.push(partition.locate(id).key);
  partition.tree(DEADLINE_INDEX).change(plan, member, -1);
  await partition.committer.tryCommit(plan);
}
