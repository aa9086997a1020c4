/** The next events of a feed or a consumer, acknowledged where they can be. */
export async function take(reader, count: number): Promise<any[]> {
  const events = [];
  for await (const event of reader) {
    await event.ack?.();
    if (events.push(event) === count) break;
  }
  return events;
}
