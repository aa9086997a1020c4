/** The view of each structure in a transaction. Each is declared beside its structure. */
export type { JoinedCache } from '../cache';
export type { JoinedCounter } from '../counter';
export type { JoinedLock } from '../held-lock';
export type { JoinedLeaderboard } from '../leaderboard';
export type { JoinedList } from '../list';
export type { JoinedMap } from '../map';
export type { JoinedQueue } from '../queue';
export type { JoinedSet } from '../set';
export type { JoinedUniqueCounter } from '../unique-counter';
