import { Cluster } from 'ioredis';
import { Store } from 'keywright';
import { define } from '../../schema/define';
import { startCluster, startRedis, until } from '../../support/servers';
import { afterTest } from '../../support/store';
import { ack, brief, insertInOrder, rows, take } from './reading';

async function setUp(topology = 'standalone') {
  const cluster = topology === 'cluster' && (await startCluster());
  const nodes = cluster ? cluster.masters : [await startRedis()];
  afterTest(() => (cluster || nodes[0]).stop());
  const server = {
    call: (command) => Promise.all(nodes.map((node) => node.call(command))),
    restart: () => Promise.all(nodes.map((node) => node.restart())),
  };
  const client = cluster && new Cluster(nodes.map(({ host, port }) => ({ host, port })));
  if (client) afterTest(() => client.on('error', () => undefined).disconnect());
  const Thing = define({}, { events: true });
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
  const resumed = await take(await things.events({ from: feed[109].position }), count + 1);
  expect(brief(resumed)).toEqual(expected);
  const afterGap = await things.events({ from: resumed[0].position });
  expect(brief(await take(afterGap, count))).toEqual(expected.slice(1));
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

test('a feed starts over if new events come from a clock that is behind', async () => {
  const { server, things, insert } = await setUp();
  await things.insert({ id: 1 });
  await server.call('SAVE');
  await things.insert({ id: 2 });
  const feed = await things.events();
  await server.restart();
  const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() - 60_000);
  await insert(3, 2).finally(() => clock.mockRestore());
  expect(brief(await take(feed, 4))).toEqual(['gap 0', 'insert 1', 'insert 3', 'insert 4']);
});
