import { SchemaError, ValidationError } from 'keywright';
import { define } from '../../schema/define';
import { topologies, until } from '../../support/servers';
import { sandbox } from '../../support/store';
import { ack, brief, rows, take } from './reading';

async function open(box, options = {}, storeOptions = {}) {
  const Thing = define({}, { events: { max: 5 }, ...options });
  const store = await box.open([Thing], storeOptions);
  return { store, things: store.repository(Thing) as any };
}

async function lengths(box) {
  const keys = (await box.keys()).filter((key) => key.endsWith(':events'));
  return Promise.all(keys.map((key) => box.client.xlen(key)));
}

test.each(topologies)('on %s, a deleted group frees every stream, old or new', async (topology) => {
  const box = await sandbox(topology);
  const old = await open(box);
  expect(await old.things.consumerGroups()).toEqual([]);
  await old.things.consume({ group: 'forgotten' });
  await old.things.consume({ group: 'mail' });
  await old.things.insertMany(rows(1, 50));
  const { store, things } = await open(box, { partitions: 2 }, { migrating: true });
  await store.migrate();
  await things.insertMany(rows(51, 50));
  const mail = await things.consume({ group: 'mail' });
  const [first] = await take(mail, 1);
  await take(mail, 9, ack);
  expect(await things.consumerGroups()).toEqual([
    { name: 'forgotten', unacknowledged: 100 },
    { name: 'mail', unacknowledged: 91 },
  ]);

  await take(mail, 90, ack);
  await first.ack();
  expect(await things.deleteConsumerGroup('forgotten')).toBe(true);
  expect(await lengths(box)).toEqual([5, 5, 5]);
  expect(await things.consumerGroups()).toEqual([{ name: 'mail', unacknowledged: 0 }]);
  expect(await things.deleteConsumerGroup('forgotten')).toBe(false);
  await expect(things.deleteConsumerGroup('')).rejects.toThrow(ValidationError);
});

test('a running consumer does not bring its group back, and a new consume does', async () => {
  const box = await sandbox();
  const [{ things }, worker] = [await open(box), await open(box)];
  const seen: unknown[] = [];
  const group = await worker.things.consume({ group: 'g' });
  const ended = take(group, Infinity, (event) => seen.push(event)).catch((error) => error);
  await things.insert({ id: 1 });
  await until('the event is read', () => seen.length > 0);
  await things.deleteConsumerGroup('g');
  await things.insert({ id: 2 });
  expect(await ended).toBeInstanceOf(SchemaError);
  await expect(take(group, 1)).rejects.toThrow('group g of thing was deleted');
  expect([seen.length, await things.consumerGroups()]).toEqual([1, []]);

  const again = await worker.things.consume({ group: 'g' });
  await things.insert({ id: 3 });
  expect(brief(await take(again, 1, ack))).toEqual(['insert 3']);
  // The new group is not taken for the deleted one when Redis loses it.
  await box.client.del(`${box.prefix}:{thing}:meta:events`);
  await things.insert({ id: 4 });
  expect(brief(await take(again, 2, ack))).toEqual(['gap 0', 'insert 4']);
});

test('a group can be deleted after events were turned off, and leaves what others need', async () => {
  const box = await sandbox();
  const first = await open(box);
  await first.things.consume({ group: 'early' });
  await first.things.insertMany(rows(1, 20));
  await first.things.consume({ group: 'late' });
  await first.things.insertMany(rows(21, 10));
  await first.things.deleteConsumerGroup('early');
  expect(await lengths(box)).toEqual([10]);
  const { things } = await open(box, { events: false });
  expect(await things.deleteConsumerGroup('late')).toBe(true);
  expect(await things.consumerGroups()).toEqual([]);
});
