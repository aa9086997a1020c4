/** Queues and lists that change between the steps of a dump or a restore. */
import fc from 'fast-check';
import { keyScript } from '../../../src/tools/dump/key-script';
import { topologies } from '../../support/servers';
import { sandbox } from '../../support/store';
import { dump, restored } from './text';

const range = (count) => Array.from({ length: count }, (_, at) => at);

async function opened(topology = 'standalone', options = {}) {
  const box = await sandbox(topology);
  const store: any = await box.open([]);
  const jobs = store.queue('jobs', { type: String, backoff: 0, ...options });
  const queueKeys = async () => (await box.keys()).filter((key) => key.includes(':id:')).sort();
  return { ...box, store, jobs, queueKeys };
}

/** Dumps a store, and runs `change` after each step that reads keys. */
async function dumpWhile(store, change: (step: number) => unknown) {
  const { connection } = store.context;
  const evaluate = connection.evaluate.bind(connection);
  let step = 0;
  const spy = jest.spyOn(connection, 'evaluate').mockImplementation(async (script, ...rest) => {
    const reply = await evaluate(script, ...rest);
    if (script === keyScript) await change(step++);
    return reply;
  });
  return dump(store).finally(() => spy.mockRestore());
}

const valuesIn = (file: string): string[] =>
  file
    .split('\n')
    .filter((line) => line.includes('"type":"list"') && !line.includes(':counts"'))
    .flatMap((line) => JSON.parse(line).values);

test('a queue is found though none of its messages stays in one key for a whole scan', async () => {
  const { store, jobs, client } = await opened();
  await client.rpush(jobs.keyOf(1), 'only');
  const [primary] = store.context.connection.primaries();
  const call = primary.call.bind(primary);
  let held;
  jest.spyOn(primary, 'call').mockImplementation(async (name, ...rest) => {
    const reply = await call(name, ...rest);
    if (name !== 'scan' || reply[1].length === 0) return reply;
    held = held ? void (await held.release()) : await jobs.take(1);
    // SCAN need not give a key that goes away while it runs.
    const stayed = await Promise.all(reply[1].map((key) => client.exists(key)));
    return [reply[0], reply[1].filter((_, at) => stayed[at])];
  });
  expect(valuesIn(await dump(store))).toEqual(['only']);
});

test.each([{}, { ttl: 600 }])('an emptied queue with %j leaves no key', async (options) => {
  const { jobs, client, queueKeys } = await opened('standalone', {
    maxReceiveCount: 1,
    ...options,
  });
  for (const end of [
    (message) => message.ack(),
    () => jobs.delete(1),
    (message) => message.release().then(() => jobs.removeDeadLetters(1)),
    (message) => message.release().then(() => jobs.delete(1)),
  ]) {
    await jobs.push(1, 'a');
    const message = await jobs.take(1);
    expect((await client.ttl(`${jobs.keyOf(1)}:moves`)) > 600).toBe('ttl' in options);
    await end(message);
    expect(await jobs.take(1, { timeout: 0 })).toBeNull();
    expect(await queueKeys()).toEqual([]);
  }
});

test.each(['taken', 'dead'])('the last of many %s messages is kept as it moves', async (state) => {
  const { store, jobs, client } = await opened();
  const set = `${jobs.keyOf(1)}:${state}`;
  const fill = client.pipeline();
  for (const n of range(10_500))
    fill.rpush(`${set}:t${n}`, n).zadd(set, Date.now() + 9000, `t${n}`);
  await fill.exec();
  await jobs.push(1, 'last');
  const last = await jobs.take(1);
  if (state === 'dead')
    await client.multi().rename(last.delivery.key, `${set}:z`).zadd(set, 9e12, 'z').exec();
  const file = await dumpWhile(store, (step) =>
    step > 0 ? undefined : state === 'dead' ? jobs.redrive(1, ['z']) : last.release(),
  );
  expect(valuesIn(file).sort()).toEqual([...range(10_500).map(String), 'last'].sort());
});

test.each(topologies)(
  'a long queue of repeated values is copied exactly on %s',
  async (topology) => {
    const { store, jobs, client } = await opened(topology);
    const values = range(25_000).map((n) => (n % 1000 === 500 ? `m${n}` : 'same'));
    await client.rpush(jobs.keyOf(1), values);
    let held: any[] = [];
    const file = await dumpWhile(store, async (step) => {
      await jobs.push(1, 'later');
      if (step === 0) held = await Promise.all(range(30).map(() => jobs.take(1)));
      else await Promise.all(held.splice(0, 7).map((message) => message.release()));
    });
    expect(valuesIn(file)).toEqual(values);
  },
);

test('a queue whose consumers overtake the dump is read again', async () => {
  const { store, jobs } = await opened();
  const values = range(8).map((n) => (n < 7 ? 'a' : 'z').repeat(1_500_000));
  for (const value of values) await jobs.push(1, value);
  const file = await dumpWhile(store, async (step) => {
    if (step > 0) return;
    const held: any[] = [];
    while (held.length < 8) held.push(await jobs.take(1));
    for (const message of held) await message.release();
  });
  expect(
    valuesIn(file)
      .map((value) => value[0])
      .sort()
      .join(''),
  ).toBe('aaaaaaaz');
});

test('a long list of repeated values is copied exactly while it is pushed and popped', async () => {
  const { store, client } = await opened();
  const key = store.list('undo', { type: String }).keyOf(1);
  const values = range(25_000).map((n) => (n % 1000 === 500 ? `m${n}` : 'same'));
  const shifts = fc.array(fc.integer({ min: -300, max: 300 }), { minLength: 2, maxLength: 2 });
  for (const shift of fc.sample(shifts, { seed: 5, numRuns: 4 })) {
    await client.multi().del(key).rpush(key, values).exec();
    const file = await dumpWhile(store, (step) => {
      const by = shift[step] ?? 0;
      return by > 0 ? client.lpush(key, Array(by).fill('same')) : client.ltrim(key, -by, -1);
    });
    expect(valuesIn(file)).toEqual(values);
  }
});

test('a capped list of large, repeated values is copied in a state that it had', async () => {
  const { store } = await opened();
  const feed = store.list('feed', { type: String, cap: 8 });
  for (const letter of 'zyaaaaaa') await feed.push(1, letter.repeat(1_000_000));
  const file = await dumpWhile(store, (step) => step === 0 && feed.push(1, 'b'));
  expect(
    valuesIn(file)
      .map((value) => value[0])
      .join(''),
  ).toBe('baaaaaay');
});

test('a list that outruns every attempt fails the dump', async () => {
  const { store, client } = await opened();
  const key = store.list('undo', { type: String }).keyOf(1);
  const { connection } = store.context;
  const evaluate = connection.evaluate.bind(connection);
  // Steps stay small here, as they would be beside a list of millions.
  jest.spyOn(connection, 'evaluate').mockImplementation(async (script, args: any, binary) => {
    const reply = await evaluate(script, args.with(3, '5'), binary);
    await client.ltrim(key, 10, -1);
    return reply;
  });
  await client.rpush(key, range(500));
  await expect(dump(store)).rejects.toThrow('faster than the dump could read it');
});

describe('a restore leaves no message that its queue does not know', () => {
  async function dumped(options = {}) {
    const { store, jobs } = await opened('standalone', { maxReceiveCount: 2, ...options });
    await jobs.pushMany(1, ['dead', 'delayed', 'taken', 'returned', 'ready']);
    for (const delay of [0, 0, 60]) await (await jobs.take(1)).release({ delay });
    await jobs.take(1);
    await (await jobs.take(1)).release();
    return dump(store);
  }
  const counts = ({ jobs }) =>
    Promise.all([jobs.size(1), jobs.pending(1), jobs.countDeadLetters(1)]);

  test.each(topologies)('in a queue that is in use, on %s', async (topology) => {
    const to = await opened(topology, { maxReceiveCount: 1 });
    await to.jobs.pushMany(1, ['x', 'y']);
    await (await to.jobs.take(1)).release();
    await to.jobs.take(1);
    const before = await to.queueKeys();
    const { lines } = await restored(to.store, await dumped(), { overwrite: true });
    expect(lines.map(({ reason }) => reason)).toEqual(
      Array(5).fill(expect.stringMatching('id:1 has other messages')),
    );
    expect(await to.queueKeys()).toEqual(before);
  });

  test('beside a message that a 0.1.0 consumer holds', async () => {
    const to = await opened();
    await to.jobs.push(1, 'x');
    await to.jobs.take(1);
    await to.client.del(`${to.jobs.keyOf(1)}:moves`);
    expect((await restored(to.store, await dumped())).lines).toEqual([]);
    expect(await counts(to)).toEqual([3, 2, 1]);
    await to.jobs.delete(1);
    expect(await to.queueKeys()).toEqual([]);
  });

  test('wherever it stops, and a second run finishes it', async () => {
    const file = await dumped({ ttl: 600 });
    const to = await opened();
    for (let length = 2; length <= 6; length++) {
      const cut = file.split('\n').slice(0, length).join('\n');
      await restored(to.store, cut);
      expect((await restored(to.store, file)).lines).toEqual([]);
      expect(await counts(to)).toEqual([3, 1, 1]);
      for (const key of await to.queueKeys()) expect(await to.client.ttl(key)).toBeGreaterThan(590);
      expect(await to.client.ttl(`${to.jobs.keyOf(1)}:taken`)).toBeGreaterThan(650);
      await to.jobs.delete(1);
      await restored(to.store, cut);
      await to.jobs.delete(1);
      expect(await to.queueKeys()).toEqual([]);
    }
  });
});
