import fs from 'node:fs';
import path from 'node:path';
import { Test } from '@nestjs/testing';
import { Redis } from 'ioredis';
import { Store } from 'keywright';
import { getRepositoryToken, getStoreToken, KeywrightModule } from 'keywright/nestjs';
import { createTestStore } from 'keywright/testing';
import { runChild, startChild } from '../support/child';
import { clusterNodes, standaloneUrl, topologies, until } from '../support/servers';
import { afterTest, keysUnder, sandbox } from '../support/store';
import { Note } from './note';

const urlOf = (topology) =>
  topology === 'cluster' ? `redis://127.0.0.1:${clusterNodes()[0].port}` : standaloneUrl();

async function open(options = {}) {
  const store = await createTestStore({ entities: [Note], ...options });
  afterTest(() => store.close());
  return store;
}

function setEnv(values) {
  const before = process.env;
  process.env = { ...before, ...values };
  afterTest(() => (process.env = before));
}

function scratch() {
  return fs.mkdtempSync(path.join(process.env.KEYWRIGHT_TEST_SCRATCH!, 'testing-'));
}

/** Whether a server's process and its files are still there. */
async function watch(url) {
  const client = new Redis(url);
  const pid = Number(/process_id:(\d+)/.exec(await client.info('server'))![1]);
  const [, dir] = (await client.config('GET', 'dir')) as string[];
  client.disconnect();
  return () => {
    let running = true;
    try {
      process.kill(pid, 0);
    } catch {
      running = false;
    }
    // An orphan stays a zombie where nothing reaps it, as in some containers.
    const status = `/proc/${pid}/status`;
    if (running && fs.existsSync(status)) running = !/zombie/.test(fs.readFileSync(status, 'utf8'));
    return { running, stored: fs.existsSync(dir) };
  };
}

describe('on a server of its own', () => {
  test('stores are isolated, and close() ends the server and removes its files', async () => {
    const stores = await Promise.all([open(), open(), open()]);
    for (const store of stores) await store.repository(Note).insert({ id: 1, text: 'same' });
    expect(stores[0]).toBeInstanceOf(Store);

    const state = await watch(stores[0].connection.redis);
    expect(state()).toEqual({ running: true, stored: true });
    await stores[0].close();
    expect(state()).toEqual({ running: false, stored: false });
    expect(await stores[1].repository(Note).count()).toBe(1);
  });

  test('it is ready in well under a second', async () => {
    const times: number[] = [];
    for (let round = 0; round < 3; round++) {
      const start = performance.now();
      await open();
      times.push(performance.now() - start);
    }
    expect(Math.min(...times)).toBeLessThan(500);
  });

  test('a killed process leaves no server and no file', async () => {
    const child = startChild(path.join(__dirname, 'worker.ts'), { args: ['{}'] });
    afterTest(() => child.kill());
    const state = await watch((await child.next()).url);
    expect(state()).toEqual({ running: true, stored: true });
    await child.kill('SIGKILL');
    await until('both are gone', () => !state().running && !state().stored);
  });

  test('with no server, the error says how to install one', async () => {
    setEnv({ PATH: scratch(), KEYWRIGHT_REDIS_SERVER: '' });
    await expect(createTestStore()).rejects.toMatchObject({
      name: 'ConnectionError',
      message: expect.stringMatching(/apt install redis-server.*brew install redis.*URL/),
    });
  });

  test('a server that cannot start says why', async () => {
    const program = path.join(scratch(), 'broken');
    fs.writeFileSync(program, '#!/bin/sh\necho out of order', { mode: 0o755 });
    setEnv({ KEYWRIGHT_REDIS_SERVER: program });
    await expect(createTestStore()).rejects.toThrow(/could not start.*out of order/s);
  });
});

describe.each(topologies)('on a given %s server', (topology) => {
  test('stores are isolated, and close() removes only their own keys', async () => {
    const { prefix, keys, open: openPlain } = await sandbox(topology);
    await (await openPlain([Note])).repository(Note).insert({ id: 1, text: 'same' });
    const isRecord = (key) => key.endsWith(':id:1');
    const options = { redis: urlOf(topology), prefix };
    const [first, second] = await Promise.all([open(options), open(options)]);
    for (const store of [first, second])
      await store.repository(Note).insert({ id: 1, text: 'same' });
    expect((await keys()).filter(isRecord)).toHaveLength(3);

    await first.close();
    expect((await keys()).filter((key) => key.startsWith(first.connection.prefix))).toEqual([]);
    expect((await keys()).filter(isRecord)).toHaveLength(2);
  });

  test.each(['URL', 'client'])('a killed process leaves no key, given a %s', async (form) => {
    const { client } = await sandbox(topology);
    const { port } = new URL(standaloneUrl());
    const target =
      form === 'URL'
        ? { url: urlOf(topology) }
        : topology === 'cluster'
          ? { nodes: clusterNodes() }
          : { options: { host: '127.0.0.1', port: Number(port), keyPrefix: 'app:' } };
    const child = startChild(path.join(__dirname, 'worker.ts'), {
      args: [JSON.stringify(target)],
      // Here the program that cleans up is TypeScript too.
      env: { NODE_OPTIONS: `--require ${require.resolve('tsx/cjs')}` },
    });
    afterTest(() => child.kill());
    const prefix = (form === 'URL' ? '' : 'app:') + (await child.next()).prefix;
    expect((await keysUnder(client, prefix)).length).toBeGreaterThan(20);
    await child.kill('SIGKILL');
    await until('the keys are gone', async () => (await keysUnder(client, prefix)).length === 0);
  });
});

test('it takes the options of Store.open, and leaves nothing if that fails', async () => {
  const store = await open({ policy: { maxRecordBytes: 100 } });
  await expect(store.repository(Note).insert({ id: 1, text: 'x'.repeat(200) })).rejects.toThrow(
    'maxRecordBytes',
  );
  await expect(createTestStore({ url: 'x' } as never)).rejects.toThrow(
    'createTestStore has no option url',
  );

  const dir = scratch();
  const tmpdir = jest.spyOn(jest.requireActual('node:os'), 'tmpdir').mockReturnValue(dir);
  afterTest(() => tmpdir.mockRestore());
  await expect(open({ entities: [class Plain {}] })).rejects.toMatchObject({ name: 'SchemaError' });
  expect(tmpdir).toHaveBeenCalled();
  expect(fs.readdirSync(dir)).toEqual([]);
});

test.each(['its own', 'a given'])(
  "it works under jest's fake timers, on %s server",
  async (kind) => {
    jest.useFakeTimers();
    try {
      const store = await open({ redis: kind === 'a given' ? standaloneUrl() : undefined });
      await store.repository(Note).insert({ id: 1, text: 'a' });
      expect(await store.repository(Note).count()).toBe(1);
      await store.close();
    } finally {
      jest.useRealTimers();
    }
  },
);

test('it works under node:test, and the process ends', async () => {
  const file = path.join(__dirname, 'under-node-test.ts');
  expect(await runChild(file, { args: [standaloneUrl()] })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('pass 2'),
  });
});

test("Nest's testing module takes the store, or opens its data", async () => {
  const store = await open();
  await store.repository(Note).insert({ id: 1, text: 'a' });
  const build = (options) =>
    Test.createTestingModule({
      imports: [KeywrightModule.forRoot(options), KeywrightModule.forFeature([Note])],
    });
  for (const builder of [
    build({ redis: 'not an address' }).overrideProvider(getStoreToken()).useValue(store),
    build(store.connection),
  ]) {
    const app = await builder.compile();
    expect(await app.get(getRepositoryToken(Note)).count()).toBe(1);
    await app.close();
  }
});
