import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { PrimaryKey, RESET_CHANNEL, Store } from 'keywright';
import { define } from '../schema/define';
import { startRedis, until } from '../support/servers';
import { afterTest } from '../support/store';
import { ascending } from './setup';

describe.each(['empty', 'from an older snapshot'])('after Redis restarts %s', (how) => {
  async function start(entities = []) {
    const server = await startRedis();
    afterTest(() => server.stop());
    const resets = [];
    const listener = (message) => message.reason === 'counter' && resets.push(message);
    subscribe(RESET_CHANNEL, listener);
    afterTest(() => unsubscribe(RESET_CHANNEL, listener));
    return {
      resets,
      async open(): Promise<any> {
        const store = await Store.open({ redis: server.url, prefix: 'app', entities });
        afterTest(() => store.close());
        return store;
      },
      /** Takes numbers around a snapshot, and restarts the server. */
      async lose(take, beforeRestart = () => undefined) {
        const numbers = [await take()];
        if (how !== 'empty') await server.call('SAVE');
        for (let count = 0; count < 20; count++) numbers.push(await take());
        await beforeRestart();
        await server.restart();
        return numbers;
      },
    };
  }

  const fenceOf = (store) => store.lock('l').using(1, (_, lock) => lock.fence);
  function expectRising(numbers) {
    expect(numbers).toEqual(ascending([...new Set(numbers)]));
    expect(numbers.every(Number.isSafeInteger)).toBe(true);
  }

  test('a fence rises for a store that opens afterwards', async () => {
    const { open, lose } = await start();
    const store = await open();
    const fences = await lose(
      () => fenceOf(store),
      () => store.close(),
    );
    expectRising([...fences, await fenceOf(await open())]);
  });

  test('a fence rises for an open store, which reports the loss', async () => {
    const { open, lose, resets } = await start();
    const store = await open();
    const fences = await lose(() => fenceOf(store));
    expectRising([...fences, await fenceOf(store)]);
    expect(resets).toHaveLength(1);
  });

  test.each([1, 7])('a sequence with blocks of %i repeats nothing', async (block) => {
    const { open, lose, resets } = await start();
    const sequence = (await open()).sequence('s', { block, start: 10 });
    const numbers = await lose(() => sequence.next());
    for (let count = 0; count < 10; count++) numbers.push(await sequence.next());
    expectRising(numbers);
    expect(resets).toHaveLength(1);
  });

  test('an idle store restores a sequence for the others', async () => {
    const { open, lose, resets } = await start();
    const sequence = (await open()).sequence('s', { block: 1 });
    await lose(() => sequence.next());
    await until('the report', async () => resets.length > 0);
    expect(await (await open()).sequence('s').next()).toBe(22);
  });

  test('generated ids repeat nothing', async () => {
    const id = PrimaryKey({ type: Number, generate: 'sequence' });
    const Order = define({ id }, { name: 'order' });
    const { open, lose } = await start([Order]);
    const orders = (await open()).repository(Order);
    const insert = async () => (await orders.insert({})).id;
    const ids = await lose(insert);
    for (let count = 0; count < 120; count++) ids.push(await insert());
    expectRising(ids);
  });
});
