import { integerOfPart } from '../../schema/codec/sortable-text';
import type { Stored } from '../../schema/codec/types';
import type { Range } from '../btree/directory';
import { END, partOf, PAST_END, tenantLast } from '../member';
import { deadlineOf } from '../stamp';
import { BuiltInIndex, NONE } from './index-kind';

export const DEADLINE_INDEX = '_ttl';

const timePart = (time: number) => partOf({ kind: 'int' }, time, false);

/** The range of the records whose deadline is at or before `time`. */
export function dueBy(time: number): Range {
  return { min: '', max: timePart(time) + PAST_END };
}

/** The time under which a member of this index holds its record. */
export function deadlineOfMember(member: string): number {
  return Number(integerOfPart(member.slice(0, member.indexOf(END))));
}

/** The records that expire, by deadline. */
export class DeadlineIndex extends BuiltInIndex {
  readonly name = DEADLINE_INDEX;
  readonly accessPaths = [];

  unchanged(before: Stored, after: Stored): boolean {
    return deadlineOf(before.stamp) === deadlineOf(after.stamp);
  }

  members({ stamp }: Stored, idPart: string): readonly string[] {
    const deadline = deadlineOf(stamp);
    return deadline === undefined ? NONE : [timePart(deadline) + END + tenantLast(idPart)];
  }
}
