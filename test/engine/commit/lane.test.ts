import { Redis } from 'ioredis';
import { Store, UnknownOutcomeError } from 'keywright';
import { ServerClock } from '../../../src/engine/commit/server-clock';
import { startProxy } from '../../support/proxy';
import { startRedis } from '../../support/servers';
import { afterTest } from '../../support/store';

describe.each([true, false])('with autoResendUnfulfilledCommands: %s', (resends) => {
  test('a write applies once if a step of the clock lets its receipt be swept', async () => {
    const server = await startRedis();
    afterTest(() => server.stop());
    const proxy = await startProxy(server);
    afterTest(() => proxy.stop());
    const options = { retryStrategy: () => 10, autoResendUnfulfilledCommands: resends };
    const redis = new Redis(proxy.url, options).on('error', () => {});
    const direct = new Redis(server.url);
    afterTest(() => [redis, direct].forEach((client) => client.disconnect()));
    const store = await Store.open({ redis, prefix: 'app', entities: [] });
    afterTest(() => store.close());
    const counter = store.counter('c');
    await counter.increment(1);

    // Redis cannot be stepped. So the first copy gets the cut-off that it would have had a minute
    // ago, and the test does what followed: the write ran, and a new lane swept its receipt.
    const at = jest.spyOn(ServerClock.prototype, 'at').mockReturnValueOnce(Date.now() - 55_000);
    afterTest(() => at.mockRestore());
    const reply = proxy.hold('reply', 'multi');
    const writing = counter.increment(1).catch((error) => error);
    await reply.held;
    await direct.incr(counter.keyOf(1));
    await direct.del(await direct.keys('*receipts*'));
    await direct.client('KILL', 'TYPE', 'normal');
    redis.stream.destroy();

    expect(await writing).toBeInstanceOf(UnknownOutcomeError);
    expect(await counter.get(1)).toBe(2);
    expect(await counter.increment(1)).toBe(3);
  });
});
