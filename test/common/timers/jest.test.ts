import { Entity, Field, PrimaryKey, Store } from 'keywright';
import { clusterNodes, connect, standaloneUrl, topologies } from '../../support/servers';
import { afterTest, sandbox } from '../../support/store';
import { defineAccount, policy, workload } from './workload';

const addressOf = (topology) => (topology === 'cluster' ? clusterNodes()[0] : standaloneUrl());

async function setUp(topology, options = {}) {
  const { prefix } = await sandbox(topology);
  const Account = defineAccount(options);
  async function open(redis = addressOf(topology), settings = {}) {
    const all = { ...policy, ...settings };
    const store = await Store.open({ redis, prefix, entities: [Account], policy: all });
    afterTest(() => store.close());
    return store;
  }
  return { Account, open };
}

/** Fakes the timers until the test ends. The sandbox cleans up after that, with real ones. */
function fakeTimers(config?) {
  jest.useFakeTimers(config);
  afterTest(() => jest.useRealTimers());
}

describe.each(topologies)('%s', (topology) => {
  test.each(['hash', 'protobuf'])('%s, with timers faked after the open', async (storage) => {
    const { Account, open } = await setUp(topology, { storage });
    const stores = [await open(), await open()];
    fakeTimers();
    await workload(stores, Account);
  });

  test.each([
    ['now', undefined],
    ['1970', 0],
    ['2200', new Date('2200-01-01')],
  ])('with timers faked before the open, at %s', async (_, now) => {
    const { Account, open } = await setUp(topology);
    fakeTimers({ now });
    await workload([await open(), await open()], Account);
  });

  test.each(['1980-01-01', '2200-01-01'])('with the time set to %s after the open', async (day) => {
    const { Account, open } = await setUp(topology);
    fakeTimers();
    const stores = [await open(), await open()];
    jest.setSystemTime(new Date(day));
    const { created } = await stores[0].repository(Account).insert({});
    expect(created).toEqual(new Date(day));
    await stores[0].repository(Account).deleteAll();
    await workload(stores, Account);
  });

  test('with legacy fake timers', async () => {
    const { Account, open } = await setUp(topology);
    // They leave the date alone, and the workload expects it to stand still.
    const now = jest.spyOn(Date, 'now').mockReturnValue(Date.now());
    afterTest(() => now.mockRestore());
    fakeTimers({ legacyFakeTimers: true });
    await workload([await open(), await open()], Account);
  });

  test("with the caller's connected client", async () => {
    const { Account, open } = await setUp(topology);
    const client: any = connect(topology);
    afterTest(() => client.disconnect());
    await client.ping();
    if (client.isCluster) await Promise.all(client.nodes().map((node) => node.ping()));
    fakeTimers();
    await workload([await open(client), await open(client)], Account);
  });

  test("the error names fake timers when they keep the caller's client from connecting", async () => {
    const { open } = await setUp(topology);
    fakeTimers();
    const client = connect(topology);
    afterTest(() => client.disconnect());
    await expect(open(client, { connectTimeout: 100 })).rejects.toThrow(/fake timers.*doNotFake/);
  });
});

test("the test's own ticks and timers stay fake", async () => {
  const { Account, open } = await setUp('standalone');
  fakeTimers();
  const called = jest.fn();
  const opening = open();
  process.nextTick(called);
  setTimeout(called);
  await (await opening).repository(Account).insert({});
  expect(called).toHaveBeenCalledTimes(0);
  jest.advanceTimersByTime(1);
  expect(called).toHaveBeenCalledTimes(2);
});

test('with timers faked before the modules load', async () => {
  const { prefix } = await sandbox();
  fakeTimers();
  await jest.isolateModulesAsync(async () => {
    const fresh = { ...(await import('keywright')), ...(await import('./workload')) };
    expect(fresh.Store).not.toBe(Store);
    const Account = fresh.defineAccount();
    const open = () =>
      fresh.Store.open({ redis: standaloneUrl(), prefix, entities: [Account], policy });
    await fresh.workload([await open(), await open()], Account);
  });
});

test('a fake Date serves as a type, and a time before 1970 gives a valid UUID', async () => {
  const { prefix } = await sandbox();
  fakeTimers({ now: new Date('1960-01-01') });
  @Entity('visit')
  class Visit {
    @PrimaryKey({ generate: 'uuid' }) id: string;
    @Field() at: Date;
  }
  const store = await Store.open({ redis: standaloneUrl(), prefix, entities: [Visit] });
  afterTest(() => store.close());
  const { id } = await store.repository(Visit).insert({ at: new Date() });
  expect(id).toMatch(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/);
  expect((await store.repository(Visit).findById(id)).at).toEqual(new Date());
  const seen = store.cache('seen', { type: Date, ttl: 60 });
  await seen.set(1, new Date());
  expect(await seen.get(1)).toEqual(new Date());
});
