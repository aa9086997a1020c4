/**
 * The real timers and monotonic clock. Tests of an application often replace the globals with fake
 * ones, which would stop every batch, retry and timeout here.
 */
import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import promises from 'node:timers/promises';
import { runInThisContext } from 'node:vm';

export const { setTimeout, clearTimeout, setInterval, clearInterval } = timers;
export const { setTimeout: sleep, setImmediate: nextLoopTurn } = promises;

/** Jest gives modules a copy of `process`, whose `nextTick` may be fake before they even load. */
// eslint-disable-next-line @typescript-eslint/unbound-method
export const { nextTick } = runInThisContext('process') as NodeJS.Process;

/** Milliseconds on a clock that never goes back. */
export const monotonicNow = performance.now.bind(performance);
