import { ValidationError } from '../../common/errors';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import { Cache } from '../cache';
import { Counter } from '../counter';
import { HeldLock } from '../held-lock';
import { Leaderboard } from '../leaderboard';
import { List } from '../list';
import { MapStructure } from '../map';
import { Queue } from '../queue';
import { SetStructure } from '../set';
import { UniqueCounter } from '../unique-counter';
import {
  JoinedCache,
  JoinedCounter,
  JoinedLeaderboard,
  JoinedList,
  JoinedLock,
  JoinedMap,
  JoinedQueue,
  JoinedSet,
  JoinedUniqueCounter,
} from './views';

/** What a structure offers inside a transaction. */
export type Joined<Structure> =
  Structure extends Cache<infer T>
    ? JoinedCache<T>
    : Structure extends MapStructure<infer T>
      ? JoinedMap<T>
      : Structure extends List<infer T>
        ? JoinedList<T>
        : Structure extends Queue<infer T>
          ? JoinedQueue<T>
          : Structure extends SetStructure<infer T>
            ? JoinedSet<T>
            : Structure extends Leaderboard<infer T>
              ? JoinedLeaderboard<T>
              : Structure extends UniqueCounter<infer T>
                ? JoinedUniqueCounter<T>
                : Structure extends Counter
                  ? JoinedCounter
                  : Structure extends HeldLock
                    ? JoinedLock
                    : never;

/** A structure's view in a transaction. */
export function joinStructure(structure: unknown, buffer: TransactionBuffer): unknown {
  if (structure instanceof Cache) return new JoinedCache(structure, buffer);
  if (structure instanceof Counter) return new JoinedCounter(structure, buffer);
  if (structure instanceof MapStructure) return new JoinedMap(structure, buffer);
  if (structure instanceof List) return new JoinedList(structure, buffer);
  if (structure instanceof Queue) return new JoinedQueue(structure, buffer);
  if (structure instanceof SetStructure) return new JoinedSet(structure, buffer);
  if (structure instanceof Leaderboard) return new JoinedLeaderboard(structure, buffer);
  if (structure instanceof UniqueCounter) return new JoinedUniqueCounter(structure, buffer);
  if (structure instanceof HeldLock) return new JoinedLock(structure, buffer);
  throw new ValidationError(
    'tx.structure takes a structure of the store, or a held lock. Take numbers from a sequence, and acquire locks, outside the transaction.',
  );
}
