/** Fetches each step while the one before it is being handled, so that Redis and this process overlap. */
export async function* readAhead<T>(steps: AsyncIterator<T>): AsyncGenerator<T> {
  let next = steps.next();
  let settled: Promise<unknown> | undefined;
  try {
    for (let step = await next; !step.done; step = await next) {
      next = steps.next();
      settled = next.catch(() => undefined);
      yield step.value;
    }
  } finally {
    await settled;
  }
}
