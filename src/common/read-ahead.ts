/** The same batches, with the next one being read while the caller works on the last. */
export async function* readAhead<T>(batches: AsyncGenerator<T>): AsyncGenerator<T> {
  let coming = batches.next();
  try {
    for (let next = await coming; !next.done; next = await coming) {
      coming = batches.next();
      coming.catch(() => undefined); // it is awaited after the yield
      yield next.value;
    }
  } finally {
    await batches.return(undefined);
  }
}
