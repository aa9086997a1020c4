import { Cluster } from 'ioredis';
import { Store } from 'keywright';
import { define } from '../../schema/define';
import { startCluster, startRedis, until } from '../../support/servers';
import { afterTest } from '../../support/store';
import { ack, brief, insertInOrder, rows, take } from './reading';

async function setUp(topology = 'standalone', events: unknown = true) {
  const cluster = topology === 'cluster' && (await startCluster());
  const nodes = cluster ? cluster.masters : [await startRedis()];
  afterTest(() => (cluster || nodes[0]).stop());
  const server = {
    call: (command) => Promise.all(nodes.map((node) => node.call(command))),
    restart: () => Promise.all(nodes.map((node) => node.restart())),
  };
  const client = cluster && new Cluster(nodes.map(({ host, port }) => ({ host, port })));
  if (client) afterTest(() => client.on('error', () => undefined).disconnect());
  const Thing = define({}, { events });
  const store = await Store.open({ redis: client || nodes[0].url, entities: [Thing] });
  afterTest(() => store.close());
  const things = store.repository(Thing) as any;
  return {
    server,
    things,
    insert: (first, count) => insertInOrder(store, things, rows(first, count)),
  };
}

/** Reads in the background until the store closes. */
function collect(reader) {
  const events: any[] = [];
  void take(reader, Infinity, async (event) => {
    await event.ack?.();
    events.push(event);
  }).catch((error) => events.push({ kind: String(error) }));
  return events;
}

const inserts = (first, length) => rows(first, length).map(({ id }) => `insert ${id}`);
const restart = (server) => server.restart();

test.each([
  ['goes back to a snapshot', 'standalone', 105, true, restart],
  ['goes back to a snapshot', 'standalone', 5, true, restart],
  ['goes back to a snapshot', 'cluster', 105, true, restart],
  ['restarts empty', 'standalone', 105, false, restart],
  ['is flushed', 'standalone', 105, false, (server) => server.call('FLUSHALL')],
])('Redis %s (%s): readers get a gap, then all %i', async (_, topology, count, saves, lose) => {
  const { server, things, insert } = await setUp(topology);
  const feed = collect(await things.events());
  const group = collect(await things.consume({ group: 'g' }));
  const paused = await things.consume({ group: 'paused' });
  const bothHave = (length) =>
    until('the events are read', () => feed.length >= length && group.length >= length);
  await insert(1, 10);
  await Promise.all([bothHave(10), take(paused, 10, ack)]);
  if (saves) await server.call('SAVE');
  await insert(11, 100);
  await Promise.all([bothHave(110), take(paused, 100, ack)]);

  await lose(server);
  await insert(1001, count);
  await bothHave(111 + count);
  const expected = ['gap 0', ...inserts(1001, count)];
  expect(brief(feed.slice(110))).toEqual(expected);
  expect(brief(group.slice(110))).toEqual(expected);
  expect(brief(await take(paused, count + 1, ack))).toEqual(expected);
  const replayed = ['gap 0', ...inserts(1, saves ? 10 : 0), ...inserts(1001, count)];
  const resumed = await take(await things.events({ from: feed[109].position }), replayed.length);
  expect(brief(resumed)).toEqual(replayed);
  const afterGap = await things.events({ from: resumed[0].position });
  expect(brief(await take(afterGap, replayed.length - 1))).toEqual(replayed.slice(1));
});

test('a group that is newer than the snapshot comes back, without the older events', async () => {
  const { server, things, insert } = await setUp();
  await insert(1, 10);
  await server.call('SAVE');
  const group = await things.consume({ group: 'g' });
  await insert(11, 10);
  await take(group, 10, ack);
  await server.restart();
  await insert(1001, 15);
  expect(brief(await take(group, 16, ack))).toEqual(['gap 0', ...inserts(1001, 15)]);
  await insert(2001, 5100);
  expect(brief(await take(group, 1))).toEqual(['insert 2001']);
});

test('the ack of a lost event does not count for the event that now has its id', async () => {
  const { server, things } = await setUp();
  const group = await things.consume({ group: 'g' });
  await server.call('SAVE');
  await things.insert({ id: 1 });
  const [lost] = await take(group, 1);
  await server.restart();
  await things.insert({ id: 2 });
  await take(await things.consume({ group: 'g' }), 1);
  await lost.ack();
  const heir = await things.consume({ group: 'g', claimAfter: 0.01 });
  expect(brief(await take(heir, 1))).toEqual(['insert 2']);
});

test.each([
  ['one is behind', (now) => [now - 60_000, now + 60_000]],
  ['they are ahead', (now) => [now + 60_000, now + 60_000]],
  ['they stand still', (now) => [now, now]],
])("readers miss nothing after a snapshot, whatever the writers' clocks: %s", async (_, times) => {
  const { server, things, insert } = await setUp();
  const now = Date.now();
  const insertAt = (time, first, count) => {
    const clock = jest.spyOn(Date, 'now').mockReturnValue(time);
    return insert(first, count).finally(() => clock.mockRestore());
  };
  const feed = await things.events();
  await insertAt(now, 1, 3);
  await server.call('SAVE');
  const group = await things.consume({ group: 'g' });
  // The second round goes back to the same snapshot, past what the first has written.
  for (const first of [100, 200]) {
    await insertAt(now, first, 10);
    await Promise.all([take(feed, first === 100 ? 13 : 10), take(group, 10, ack)]);
    const { position } = feed;
    await server.restart();
    await insertAt(times(now)[0], first + 50, 5);
    await insertAt(times(now)[1], first + 55, 25);
    const written = inserts(first + 50, 30);
    expect(brief(await take(feed, 31))).toEqual(['gap 0', ...written]);
    expect(brief(await take(group, 31, ack))).toEqual(['gap 0', ...written]);
    const resumed = await take(await things.events({ from: position }), 34);
    expect(brief(resumed)).toEqual(['gap 0', ...inserts(1, 3), ...written]);
  }
});

test('a feed that is just past dropped events notices that Redis has gone back', async () => {
  const { server, things, insert } = await setUp('standalone', { max: 10 });
  await insert(1, 2);
  await server.call('SAVE');
  await insert(3, 13);
  const feed = await things.events({ from: 'start' });
  await server.restart();
  await insert(101, 6);
  expect(brief(await take(feed, 9))).toEqual(['gap 0', ...inserts(1, 2), ...inserts(101, 6)]);
});

test('after a long loss a feed repeats only a few events', async () => {
  const { server, things, insert } = await setUp();
  const feed = await things.events();
  await insert(1, 1000);
  await server.call('SAVE');
  await insert(1001, 1000);
  await take(feed, 2000);
  await server.restart();
  await insert(5001, 2);
  const [gap, { id }] = await take(feed, 2);
  expect(gap.kind).toBe('gap');
  expect(id).toBeGreaterThan(1000 - 1000 / 8);
  const rest = [...inserts(id + 1, 1000 - id), ...inserts(5001, 2)];
  expect(brief(await take(feed, rest.length))).toEqual(rest);
});
