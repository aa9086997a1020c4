import { nextTick } from './timers';

/**
 * Has the callers of one tick share one run of `ask`. They share it only until it starts, so no
 * answer is older than its caller.
 */
export function perTick<T>(ask: () => Promise<T>): () => Promise<T> {
  let answer: Promise<T> | undefined;
  return () =>
    (answer ??= new Promise((resolve) => nextTick(resolve)).then(() => {
      answer = undefined;
      return ask();
    }));
}
