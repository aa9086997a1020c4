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

/** Whether the global `process.nextTick` is a fake. */
export function isNextTickReplaced(): boolean {
  return process.nextTick !== nextTick;
}

/** Runs synchronous code of a dependency with the real `process.nextTick`. */
export function withRealNextTick<T>(run: () => T): T {
  // eslint-disable-next-line @typescript-eslint/unbound-method
  const replacement = process.nextTick;
  if (replacement === nextTick) return run();
  process.nextTick = nextTick;
  try {
    return run();
  } finally {
    process.nextTick = replacement;
  }
}

/**
 * Whether `node:timers` itself was fake when this module loaded, which leaves no way to the real
 * timers. The fakes of node:test are known by their name, and those of Sinon by their `clock`.
 */
export const loadedFakeTimers = setTimeout.name.includes('#createTimer') || 'clock' in setTimeout;

/** Whether a task ends within some time. */
export async function endsWithin(task: Promise<unknown>, milliseconds: number): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<false>((resolve) => (timer = setTimeout(resolve, milliseconds, false)));
  try {
    return await Promise.race([task.then(() => true), late]);
  } finally {
    clearTimeout(timer);
  }
}
