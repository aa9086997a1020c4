import { setTimeout } from 'node:timers/promises';
import { define } from '../../schema/define';
import { topologies, until } from '../../support/servers';
import { sandbox } from '../../support/store';
import { ack, brief, take } from './reading';

const thing = (options = {}) => define({}, { events: true, ...options });
const transforms = [{ entity: 'thing', version: 1, up: () => undefined }];

async function open(box, options = {}, storeOptions = {}) {
  const Thing = thing(options);
  const store = await box.open([Thing], storeOptions);
  return { store, things: store.repository(Thing) as any };
}

const streams = async (box) =>
  (await box.keys()).filter((key) => key.endsWith(':events')).map((key) => key.split(':')[1]);
const soon = () => AbortSignal.timeout(5000);

const ids = Array.from({ length: 50 }, (_, i) => i + 1);
const each = (kind, some = ids) => some.map((id) => `${kind} ${id}`);

async function convert(box, to, options = {}) {
  const opened = await open(box, to, { migrating: true });
  expect((await opened.store.migrate(options)).problems).toEqual([]);
  return opened;
}

describe.each(topologies)('on %s', (topology) => {
  test.each([
    [{}, { group: 'g' }, ['{g}']],
    [{}, { partitions: 2 }, ['{thing.0}', '{thing.1}']],
    [{ partitions: 3 }, { partitions: 2 }, ['{thing.0}', '{thing.1}']],
    [{ partitions: 2 }, { partitions: 3 }, ['{thing.0}', '{thing.1}', '{thing.2}']],
  ])('from %j to %j, unread events stay readable, before the new ones', async (from, to, left) => {
    const box = await sandbox(topology);
    const old = await open(box, from);
    await old.things.consume({ group: 'mail' });
    const { position } = await old.things.events();
    await old.things.insertMany(ids.map((id) => ({ id })));

    const { store, things } = await convert(box, to);
    await things.deleteMany({ where: { id: { gt: 0 } } });
    let last;
    for (const reader of [
      await things.consume({ group: 'mail', signal: soon() }),
      await things.consume({ group: 'new', from: 'start', signal: soon() }),
      await things.events({ from: 'start', signal: soon() }),
      await things.events({ from: position, signal: soon() }),
    ]) {
      const events = await take(reader, 100, (event) => event.ack?.());
      expect(brief(events.slice(0, 50)).sort()).toEqual(each('insert').sort());
      expect(brief(events.slice(50)).sort()).toEqual(each('delete').sort());
      last = events[99].position;
    }
    expect((await store.check()).problems).toEqual([]);

    await store.migrate({ drop: true });
    expect(await streams(box)).toEqual(left);
    await things.insert({ id: 99 });
    expect(brief(await take(await things.events({ from: last }), 1))).toEqual(['insert 99']);
    expect(brief(await take(await things.consume({ group: 'mail' }), 1))).toEqual(['insert 99']);
  });
});

test('readers follow several changes, also back to a stream that was used before', async () => {
  const box = await sandbox();
  const first = await open(box);
  const mail = await first.things.consume({ group: 'mail' });
  await first.things.insert({ id: 1 });
  const [{ position }] = await take(await first.things.events({ from: 'start' }), 1);
  await take(mail, 1); // not acknowledged
  await first.things.insert({ id: 2 });
  await (await convert(box, { partitions: 2 })).things.insert({ id: 3 });
  const { things } = await convert(box, {});
  await things.insert({ id: 4 });

  const ofRelease010 = /\d+-\d+/.exec(position)![0];
  for (const from of [position, ofRelease010]) {
    const feed = await things.events({ from, signal: soon() });
    expect(brief(await take(feed, 3))).toEqual(each('insert', [2, 3, 4]));
  }
  const heir = await things.consume({ group: 'mail', claimAfter: 0.01, signal: soon() });
  expect(brief(await take(heir, 4, ack))).toEqual(each('insert', [1, 2, 3, 4]));
});

test('drop gives up unread events, and a feed is told how many', async () => {
  const box = await sandbox();
  const old = await open(box);
  await old.things.consume({ group: 'mail' });
  const { position } = await old.things.events();
  await old.things.insertMany(ids.map((id) => ({ id })));
  const { things } = await convert(box, { group: 'g' }, { drop: true });
  expect(await streams(box)).toEqual(['{g}']);
  await things.insert({ id: 99 });
  const feed = await things.events({ from: position });
  expect(brief(await take(feed, 2))).toEqual(['gap 50', 'insert 99']);
  expect(brief(await take(await things.consume({ group: 'mail' }), 1))).toEqual(['insert 99']);
});

test.each([
  ['events', {}],
  ['consume', { group: 'mail' }],
])('a reader by %s outlasts a conversion, and is told when its stream moves', async (by, more) => {
  const box = await sandbox();
  const old = await open(box);
  await old.things.insert({ id: 1 });
  const seen: any[] = [];
  const reading = take(await old.things[by](more), Infinity, (event) => {
    seen.push(event);
    return event.ack?.();
  }).catch((error) => error);

  // The entity stays closed for longer than a reader blocks.
  const stop = ({ step }) => {
    if (step === 'clear') throw new Error('stopped');
  };
  const other = await open(box, { schemaVersion: 1 }, { migrating: true });
  await expect(other.store.migrate({ transforms, onProgress: stop })).rejects.toThrow('stopped');
  await setTimeout(1300);
  await other.store.migrate();
  await other.things.insert({ id: 2 });
  await until('the event is read', () => seen.length > 0);

  await (await open(box, { partitions: 2, schemaVersion: 1 }, { migrating: true })).store.migrate();
  expect(await Promise.race([reading, setTimeout(5000, 'waits', { ref: false })])).toMatchObject({
    name: 'SchemaError',
    message: expect.stringContaining('partitions'),
  });
  expect(brief(seen)).toEqual(['insert 2']);
});

test('readers follow the store that last set events', async () => {
  const box = await sandbox();
  const silent = await open(box, { events: undefined });
  const loud = await open(box);
  const feed = await silent.things.events({ signal: soon() });
  await loud.things.insert({ id: 1 });
  await open(box, { events: false });
  await loud.things.insert({ id: 2 });
  const seen: any[] = [];
  await expect(take(feed, Infinity, (event) => seen.push(event))).rejects.toThrow('has no events');
  expect(brief(seen)).toEqual(['insert 1']);
});

test.each([{}, { buckets: 2 }])(
  'a record that expires in a conversion to %j is told',
  async (to) => {
    const box = await sandbox();
    const old = await open(box);
    await old.things.insert({ id: 1 });
    await old.things.insert({ id: 2 }, { ttl: 600 });
    await old.store.close();
    await box.client.del(`${box.prefix}:{thing}:id:2`);

    const { store, things } = await open(box, { storage: 'protobuf', ...to }, { migrating: true });
    await store.migrate();
    await things.delete(1);
    const events = await take(await things.events({ from: 'start', signal: soon() }), 4);
    expect(brief(events)).toEqual(['insert 1', 'insert 2', 'expire 2', 'delete 1']);
  },
);
