import { ValidationError } from '../../common/errors';
import type { TransactionBuffer } from '../../engine/transaction/buffer';
import type { Cache, JoinedCache } from '../cache';
import { inScope } from '../core/follow-scope';
import type { Counter, JoinedCounter } from '../counter';
import type { HeldLock, JoinedLock } from '../held-lock';
import type { JoinedLeaderboard, Leaderboard } from '../leaderboard';
import type { JoinedList, List } from '../list';
import type { JoinedMap, MapStructure } from '../map';
import type { JoinedQueue, Queue } from '../queue';
import type { JoinedSet, SetStructure } from '../set';
import type { JoinedUniqueCounter, UniqueCounter } from '../unique-counter';
import type { Joinable } from './view';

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

/** A structure's view in a transaction, which is a scope's if it has a `tenant`. */
export function joinStructure(
  structure: unknown,
  buffer: TransactionBuffer,
  tenant?: string,
): unknown {
  const own = tenant === undefined ? structure : inScope(structure, tenant);
  const joinable = own as Partial<Joinable> | null | undefined;
  if (typeof joinable?.joinTransaction === 'function') {
    return Object.assign(joinable.joinTransaction(buffer), { scope: tenant });
  }
  throw new ValidationError(
    'tx.structure takes a structure of the store, or a held lock. Take numbers from a sequence, and acquire locks, outside the transaction.',
  );
}
