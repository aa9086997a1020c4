/** Freezes plain data at every depth. */
export function deepFreeze<T>(data: T): T {
  if (typeof data === 'object' && data !== null) Object.values(data).forEach(deepFreeze);
  return Object.freeze(data);
}
