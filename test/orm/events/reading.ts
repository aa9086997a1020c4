export async function take(events, count, each?) {
  const taken: any[] = [];
  for await (const event of events) {
    await each?.(event);
    if (taken.push(event) === count) break;
  }
  return taken;
}

export const brief = (events) => events.map(({ kind, id, missed }) => `${kind} ${id ?? missed}`);

export const ack = (event) => event.ack();

export const rows = (first, length) => Array.from({ length }, (_, i) => ({ id: first + i }));

/** Inserts rows with their events in that order, which `insertMany` does not promise. */
export async function insertInOrder(store, things, all) {
  for (let at = 0; at < all.length; at += 500) {
    await store.transaction(async () => {
      for (const row of all.slice(at, at + 500)) await things.insert(row);
    });
  }
}
