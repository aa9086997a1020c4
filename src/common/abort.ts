const callbacks = new WeakMap<EventTarget, Set<() => void>>();

function notify(this: EventTarget): void {
  callbacks.get(this)?.forEach((callback) => callback());
}

/**
 * Calls back when a signal aborts, until the returned function is called. All callbacks share one
 * listener, as Node warns of a leak at the eleventh.
 */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const all = callbacks.get(signal) ?? new Set();
  callbacks.set(signal, all.add(callback));
  if (all.size === 1) signal.addEventListener('abort', notify);
  return () => {
    if (all.delete(callback) && all.size === 0) signal.removeEventListener('abort', notify);
  };
}
