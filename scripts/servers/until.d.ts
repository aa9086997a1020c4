/** Polls until `condition` gives a truthy value, and returns that value. */
export function until<T>(
  description: string,
  condition: () => T | Promise<T>,
  timeoutMs?: number,
): Promise<NonNullable<T>>;
