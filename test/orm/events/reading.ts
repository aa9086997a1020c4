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
