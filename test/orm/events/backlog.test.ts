import fc from 'fast-check';
import { setTimeout } from 'node:timers/promises';
import { define } from '../../schema/define';
import { topologies, until } from '../../support/servers';
import { sandbox } from '../../support/store';
import { ack, brief, insertInOrder, rows, take } from './reading';

async function setUp(events: unknown = true, topology = 'standalone') {
  const box = await sandbox(topology);
  const Thing = define({}, { events });
  const store = await box.open([Thing]);
  const key = `${box.prefix}:{thing}:meta:events`;
  const things = store.repository(Thing) as any;
  return {
    box,
    store,
    key,
    things,
    insert: (first, count) => insertInOrder(store, things, rows(first, count)),
    length: () => box.client.xlen(key),
    pending: async () => (await box.client.xpending(key, 'g'))[0],
  };
}

const idsOf = (events) => events.map(({ id }) => id);

test.each(topologies)('on %s, a group gets all of one insertMany of 20,000', async (topology) => {
  const { things, length, pending } = await setUp(true, topology);
  const reading = take(await things.consume({ group: 'g' }), 20_000, ack);
  await things.consume({ group: 'late' });
  await things.insertMany(rows(1, 20_000));
  expect(new Set(idsOf(await reading))).toEqual(new Set(idsOf(rows(1, 20_000))));
  expect([await length(), await pending()]).toEqual([20_000, 0]);
  const late = await take(await things.consume({ group: 'late' }), 20_000, ack);
  expect(new Set(idsOf(late)).size).toBe(20_000);
  expect(await length()).toBe(5000);
});

test('past the backlog the oldest go, and the group is told', async () => {
  const { things, length, insert } = await setUp({ max: 5, backlog: 30 });
  const group = await things.consume({ group: 'g' });
  await insert(1, 100);
  expect(await length()).toBe(30);
  expect(brief(await take(group, 31, ack)).slice(0, 2)).toEqual(['gap 70', 'insert 71']);
  expect(await length()).toBe(5);
});

test('an event that is not acknowledged is kept, and later ones with it', async () => {
  const { things, length, insert } = await setUp({ max: 5 });
  const group = await things.consume({ group: 'g' });
  await insert(1, 6000);
  const events = await take(group, 6000, (event) => event.id !== 10 && event.ack());
  expect(await length()).toBe(5991);
  await events[9].ack();
  await until('the stream is short', async () => (await length()) === 5);
});

test('writes shorten a stream whose group was destroyed', async () => {
  const { box, key, things, length, insert } = await setUp({ max: 5 });
  await things.consume({ group: 'g' });
  await insert(1, 1000);
  await box.client.xgroup('DESTROY', key, 'g');
  await insert(1001, 256);
  await until('the stream is short', async () => (await length()) <= 5 + 256);
});

test('a write under a lowered backlog trims in steps, and a stale writer trims nothing', async () => {
  const { box, things, length } = await setUp({ max: 5 });
  const Stale = define({}, { events: { max: 5 } });
  const stale = (await box.open([Stale])).repository(Stale) as any;
  await things.consume({ group: 'g' });
  await things.insertMany(rows(1, 11_000));
  await stale.insert({ id: -1 });
  expect(await length()).toBe(11_001);
  await box.open([define({}, { events: { max: 5, backlog: 10 } })]);
  await things.insert({ id: -2 });
  expect(await length()).toBe(10);
});

test.each([
  [true, 2],
  [{ backlog: 0 }, 1],
])('with events: %j, feeds keep format 1 and a group gives format %i', async (events, format) => {
  const { box, things } = await setUp(events);
  const key = (await box.keys()).find((one) => one.includes('schema'));
  const stored = async () => JSON.parse(await box.client.get(key)).format;
  await things.events();
  expect(await stored()).toBe(1);
  await things.consume({ group: 'g' });
  expect(await stored()).toBe(format);
});

test('a handler that turns slow holds one event, and no event is handled twice', async () => {
  const { things, pending, insert } = await setUp();
  const stop = new AbortController();
  const join = () => things.consume({ group: 'g', claimAfter: 2, signal: stop.signal });
  const [slow, other] = [await join(), await join()];
  await insert(1, 1000);
  const handled: number[] = [];
  const handle = (event) => (handled.push(event.id), event.ack());
  await take(slow, 400, async (event) => {
    if (event.id === 400) {
      await take(other, 600, handle);
      expect(await pending()).toBe(1);
    }
    await handle(event);
  });
  expect(handled.at(-1)).toBe(400);
  expect(handled.sort((a, b) => a - b)).toEqual(idsOf(rows(1, 1000)));
});

test('slow consumers share events, and none loses one to claimAfter', async () => {
  const { things, insert } = await setUp();
  const stop = new AbortController();
  const join = () => things.consume({ group: 'g', claimAfter: 0.5, signal: stop.signal });
  const consumers = [await join(), await join()];
  await insert(1, 16);
  let done = 0;
  const handle = async (event) => {
    await setTimeout(100);
    await event.ack();
    if (++done === 16) stop.abort();
  };
  const shares = await Promise.all(consumers.map((one) => take(one, Infinity, handle)));
  expect(idsOf(shares.flat()).sort((a, b) => a - b)).toEqual(idsOf(rows(1, 16)));
  expect(Math.min(...shares.map(({ length }) => length))).toBeGreaterThan(5);
});

test('closing the store in mid-batch sends the acks and gives back the rest', async () => {
  const { box, store, things, insert } = await setUp();
  const group = await things.consume({ group: 'g' });
  await insert(1, 200);
  const first = await take(group, Infinity, async (event) => {
    await event.ack();
    if (event.id === 100) await store.close();
  });
  const Thing = define({}, { events: true });
  const heir = await (await box.open([Thing])).repository(Thing).consume({ group: 'g' });
  expect(idsOf([...first, ...(await take(heir, 100, ack))])).toEqual(idsOf(rows(1, 200)));
});

test('overdue events are found behind more than 5,000 that are not', async () => {
  const { box, key, things, insert } = await setUp();
  const group = await things.consume({ group: 'g' });
  await insert(1, 5500);
  await take(group, 5500);
  const [[last]] = await box.client.xrevrange(key, '+', '-', 'COUNT', 1);
  await box.client.xclaim(key, 'g', 'dead', 0, last, 'IDLE', 60_000);
  expect(brief(await take(group, 1))).toEqual(['insert 5500']);
});

test('however writes and loops alternate, one consumer gets each event once, in order', async () => {
  const { things, length, insert } = await setUp({ max: 3 });
  const group = await things.consume({ group: 'g' });
  let [written, read] = [0, 0];
  const size = fc.integer({ min: 1, max: 120 });
  const property = fc.asyncProperty(size, size, async (writes, reads) => {
    await insert(written + 1, writes);
    written += writes;
    const count = Math.min(reads, written - read);
    expect(idsOf(await take(group, count, ack))).toEqual(idsOf(rows(read + 1, count)));
    read += count;
    expect(await length()).toBe(Math.min(written, Math.max(3, written - read)));
  });
  await fc.assert(property, { seed: 14, numRuns: 40, endOnFailure: true });
});
