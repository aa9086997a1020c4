/**
 * Timeouts that leave out the time for which this process stood still: in a long computation, a
 * garbage collection or a suspended container. It can neither send nor read then, so that time says
 * nothing about Redis.
 */
import { clearInterval, clearTimeout, monotonicNow, setInterval, setTimeout } from './timers';

/** How often the event loop is sampled. A sample that is late by more than this shows a stall. */
const SAMPLE_MS = 50;
/** Sampling ends this many samples after it was last asked for, which outlasts any retry's pause. */
const IDLE_SAMPLES = 10;
const MAX_STALLS = 256;

/** The latest stalls in order, as readings of `monotonicNow()`. */
const stalls: { from: number; to: number }[] = [];
let timer: NodeJS.Timeout | undefined;
let sampledAt = 0;
let samplesLeft = 0;

function sample(): void {
  const now = monotonicNow();
  const from = sampledAt + SAMPLE_MS;
  if (now - from > SAMPLE_MS && stalls.push({ from, to: now }) > MAX_STALLS) stalls.shift();
  sampledAt = now;
}

function onTimer(): void {
  sample();
  if (--samplesLeft > 0) return;
  clearInterval(timer);
  timer = undefined;
}

/** Has stalls recorded for the next half second. Call it as a wait starts, and again while it lasts. */
export function watchStalls(): void {
  samplesLeft = IDLE_SAMPLES;
  if (timer) return;
  sampledAt = monotonicNow();
  timer = setInterval(onTimer, SAMPLE_MS).unref();
}

/** When a timeout that started at `since` ends, given the stalls so far. Both are on the monotonic clock. */
export function timeoutEnd(since: number, timeout: number): number {
  // The caller may run after a stall and before the timer does.
  if (timer && monotonicNow() - sampledAt > 2 * SAMPLE_MS) sample();
  let first = stalls.length;
  while (first > 0 && stalls[first - 1].to > since) first--;
  const due = since + timeout;
  let end = due;
  let awake = due;
  for (let i = first; i < stalls.length && stalls[i].from < end + SAMPLE_MS; i++) {
    end += stalls[i].to - Math.max(stalls[i].from, since);
    if (stalls[i].from < due + SAMPLE_MS) awake = Math.max(awake, stalls[i].to);
  }
  // A process that is always busy gets one more timeout from when it could first see this one pass.
  return Math.min(end, awake + timeout);
}

/** Whether the process has stalled since a reading of the monotonic clock. */
export function stalledSince(since: number): boolean {
  return timeoutEnd(since, monotonicNow() - since) > monotonicNow();
}

/** Calls `onTimeout` once `timeout` has passed, not counting stalls. It returns what cancels that. */
export function startTimeout(onTimeout: () => void, timeout: number): () => void {
  const since = monotonicNow();
  let next: NodeJS.Timeout;
  const check = () => {
    watchStalls();
    const left = timeoutEnd(since, timeout) - monotonicNow();
    if (left > 0) next = setTimeout(check, Math.min(left, 2 * SAMPLE_MS));
    else onTimeout();
  };
  watchStalls();
  next = setTimeout(check, Math.min(timeout, 2 * SAMPLE_MS));
  return () => clearTimeout(next);
}
