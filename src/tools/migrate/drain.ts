/** Removes or renames an entity's keys in bounded steps, each guarded on the schema's epoch. */
import { readAhead } from '../../common/read-ahead';
import type { Command } from '../../engine/commit/call';
import type { Layout } from '../../records/layout';
import type { Partition } from '../../records/partition';
import type { IndexSchema } from '../../schema/types';
import { scanEntity, type EntityKey } from '../check/entity-scan';

/** Keys in one plan. */
const STEP = 100;

/** What an index's keys go on with after their base, once a `:` is put at their end. */
export function indexLevels({ name, unique }: IndexSchema): string[] {
  return unique ? [`idx:${name}:`, `claims:${name}:`, `${name}:`] : [`idx:${name}:`];
}

/** The same for all the keys that hold an entity's records and indexes. */
export function dataLevels({ schema }: Layout): string[] {
  return [
    'id:',
    'bucket:',
    'idx:',
    'meta:note:',
    'meta:fence:',
    'meta:build:',
    ...schema.indexes.flatMap(indexLevels),
  ];
}

export function unlink({ key }: EntityKey): Command {
  return { name: 'UNLINK', key };
}

/**
 * Runs a command that takes a key away on each key under some levels, until a scan finds none.
 * It leaves the keys that start with one of `spared`.
 */
export async function drain(
  layout: Layout,
  levels: readonly string[],
  command: (found: EntityKey) => Command,
  tell: (done: number) => void,
  spared: readonly string[] = [],
): Promise<void> {
  const isWanted = ({ key, rest }: EntityKey) =>
    (levels.some((level) => rest.startsWith(level)) || levels.includes(`${rest}:`)) &&
    !spared.some((start) => key.startsWith(start));
  const commit = (partition: Partition, keys: EntityKey[]) =>
    partition.commit((plan) => {
      plan.effort = keys.length;
      if (command === unlink) plan.markFreeing();
      for (const found of keys) plan.run(command(found));
    });
  // A scan can miss keys while their slot moves, so one more follows each that found any.
  for (let done = 0, before = -1; done > before;) {
    before = done;
    for await (const keys of readAhead(scanEntity(layout))) {
      const wanted = keys.filter(isWanted);
      const commits: Promise<unknown>[] = [];
      for (const partition of new Set(wanted.map((found) => found.partition))) {
        const own = wanted.filter((found) => found.partition === partition);
        while (own.length > 0) commits.push(commit(partition, own.splice(0, STEP)));
      }
      await Promise.all(commits);
      if (wanted.length > 0) tell((done += wanted.length));
    }
  }
}
