import { UnknownOutcomeError } from 'keywright';
import { Context } from '../../src/engine/context';
import { Plan } from '../../src/engine/commit/plan';
import { BlockingConnection } from '../../src/redis/blocking-connection';
import { ReplyError } from '../../src/redis/errors';
import { connect } from '../support/servers';
import { afterTest, sandbox } from '../support/store';

async function setUp(options = {}) {
  const { prefix } = await sandbox();
  const redis = connect('standalone', options);
  afterTest(() => redis.disconnect());
  const context = await Context.open({ redis, prefix });
  afterTest(() => context.close());
  return { redis, context, driver: context.connection.driver, key: `${prefix}:key` };
}

test('every way to send a command rejects with the code of the reply', async () => {
  const { redis, driver, key } = await setUp();
  await redis.sadd(key, 'a');
  for (const send of [
    () => driver.call('get', [key], false),
    () => driver.callEach('get', [[key]]),
    () => driver.callEach('get', [[key], [key]]),
    () => driver.transact('get', [key]),
  ]) {
    const error = await send().catch((failure) => failure);
    expect(error).toBeInstanceOf(ReplyError);
    expect(error.code).toBe('WRONGTYPE');
  }
});

test.each([{ protocol: 2 }, {}, { protocol: 3, replyMapping: 'resp3' }])(
  'scores come in a flat list with %j',
  async (options) => {
    const { redis, driver, key } = await setUp(options);
    await redis.zadd(key, 1.5, 'a', 2, 'b');
    const [args, flat] = [
      [key, '0', '-1', 'WITHSCORES'],
      ['b', '2', 'a', '1.5'],
    ];
    expect(await driver.call('zrevrange', args, false)).toEqual(flat);
    expect(await driver.callEach('zrevrange', [args, args])).toEqual([flat, flat]);
  },
);

test('a TypeError in the client is not retried', async () => {
  const { redis, context, key } = await setUp();
  const bug = new TypeError('x is not a function');
  jest.spyOn(redis, 'call').mockRejectedValueOnce(bug);
  await expect(context.connection.call('get', [key])).rejects.toBe(bug);

  jest.spyOn(redis, 'sendCommand').mockImplementationOnce(() => {
    throw bug;
  });
  const plan = new Plan(context.keyspace.hashtag('t')).run({ name: 'SET', key, args: ['1'] });
  const error = await context.committer.commit(plan).catch((failure) => failure);
  expect(error).toBeInstanceOf(UnknownOutcomeError);
  expect(error.cause).toBe(bug);
  expect(await redis.exists(key)).toBe(0);
});

test('a blocking connection outlives an error, and sends nothing once it is closed', async () => {
  const { redis, driver, key } = await setUp();
  const blocking = new BlockingConnection(driver);
  afterTest(() => blocking.close());
  await blocking.wait('blpop', [key, 'not a number']);
  await Promise.all([blocking.wait('blpop', [key, '1']), redis.rpush(key, 'a', 'b')]);
  blocking.close();
  await blocking.wait('blpop', [key, '1']);
  expect(await redis.lrange(key, 0, -1)).toEqual(['b']);
});
