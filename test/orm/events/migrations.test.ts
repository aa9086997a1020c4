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

describe.each(topologies)('on %s', (topology) => {
  test.each([
    [{}, { group: 'g' }, ['{g}']],
    [{}, { partitions: 2 }, ['{thing.0}', '{thing.1}']],
    [{ partitions: 3 }, { partitions: 2 }, ['{thing.0}', '{thing.1}']],
    [{ partitions: 2 }, { partitions: 3 }, ['{thing.0}', '{thing.1}', '{thing.2}']],
  ])('from %j to %j, a group misses nothing and no stream is left', async (from, to, left) => {
    const box = await sandbox(topology);
    const old = await open(box, from);
    const mail = await old.things.consume({ group: 'mail' });
    await old.things.insertMany([1, 2, 3, 4, 5, 6].map((id) => ({ id })));
    await take(mail, 6, ack);

    const { store, things } = await open(box, to, { migrating: true });
    await store.migrate();
    await things.deleteMany({ where: { id: { gt: 0 } } });
    const events = await take(await things.consume({ group: 'mail', signal: soon() }), 6, ack);
    expect(brief(events).sort()).toEqual([1, 2, 3, 4, 5, 6].map((id) => `delete ${id}`));
    expect(await streams(box)).toEqual(left);
  });
});

test('a stream that a group has not finished is given up only with drop', async () => {
  const box = await sandbox();
  const old = await open(box);
  await old.things.consume({ group: 'mail' });
  await old.things.insert({ id: 1 });
  const { store } = await open(box, { group: 'g' }, { migrating: true, policy: { timeout: 500 } });
  await expect(store.migrate()).rejects.toMatchObject({
    name: 'SchemaError',
    message: expect.stringContaining('The group mail'),
  });
  await old.things.insert({ id: 2 });
  expect((await store.migrate({ drop: true })).problems).toEqual([]);
  expect(await streams(box)).toEqual(['{g}']);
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
