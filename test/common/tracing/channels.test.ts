import { subscribe, tracingChannel, unsubscribe } from 'node:diagnostics_channel';
import { inspect } from 'node:util';
import { OPERATION_CHANNEL, PrimaryKey, RETRY_CHANNEL } from 'keywright';
import { define } from '../../schema/define';
import { afterTest, sandbox } from '../../support/store';

const Thing = define({ id: PrimaryKey({ type: String }), note: { type: String } });

function listen() {
  const messages: any[] = [];
  const handlers: any = { asyncEnd: (message) => messages.push(message) };
  tracingChannel(OPERATION_CHANNEL).subscribe(handlers);
  afterTest(() => tracingChannel(OPERATION_CHANNEL).unsubscribe(handlers));
  return messages;
}

test('operations are published with no id, value or result', async () => {
  const store = await (await sandbox()).open([Thing]);
  const things: any = store.repository(Thing);
  const messages = listen();
  const data = { id: 'secret-id', note: 'secret-note' };
  expect(await things.insert(data)).toMatchObject(data);
  await expect(things.insert(data)).rejects.toMatchObject({ id: data.id });
  await expect(
    things.update(data.id, () => Promise.reject(new TypeError(data.note))),
  ).rejects.toThrow(data.note);
  await store.transaction((tx) => tx.repository(Thing).findById(data.id));
  expect(messages.map(({ entity, operation, error }) => [entity, operation, error?.name])).toEqual([
    ['thing', 'insert', undefined],
    ['thing', 'insert', 'DuplicateKeyError'],
    ['thing', 'update', 'TypeError'],
    ['thing', 'findById', undefined],
    [undefined, 'commit', undefined],
  ]);
  expect(inspect(messages, { depth: null, showHidden: true })).not.toContain('secret');
});

test('traceIds shows ids', async () => {
  const store = await (await sandbox()).open([Thing], { traceIds: true });
  const messages = listen();
  await store.repository(Thing).exists('a');
  expect(messages).toMatchObject([{ operation: 'exists', id: 'a' }]);
});

test('a write that loses a race is published', async () => {
  const box = await sandbox();
  const [mine, theirs]: any = [await box.open([Thing]), await box.open([Thing])].map((one) =>
    one.repository(Thing),
  );
  await mine.insert({ id: 'a', note: '' });
  const retries: unknown[] = [];
  const onRetry = (message) => void retries.push(message);
  subscribe(RETRY_CHANNEL, onRetry);
  afterTest(() => unsubscribe(RETRY_CHANNEL, onRetry));
  await mine.update('a', async (thing) => {
    if (thing.note === '') await theirs.update('a', { note: 'x' });
    thing.note += 'y';
  });
  expect(retries).toEqual([{ entity: 'thing', reason: 'record' }]);
});
