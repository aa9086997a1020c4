// The same calls as plain commands. Nothing is validated, and a resent write applies twice.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { requireProject } from '../harness/project.js';

const { Redis } = requireProject('ioredis');

const RELEASE = "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0";

/** Settings: `pipelined`, whether the client uses auto-pipelining. */
export async function open({ redis: { url, prefix }, pipelined }) {
  const redis = new Redis(url, { enableAutoPipelining: pipelined });
  redis.defineCommand('release', { numberOfKeys: 1, lua: RELEASE });
  await once(redis, 'ready');
  const key = (name, id) => `${prefix}:${name}:${id}`;
  return {
    cacheSet: (id, value) => redis.set(key('page', id), JSON.stringify(value), 'EX', 3600),
    cacheGet: async (id) => JSON.parse(await redis.get(key('page', id))),
    counterIncrement: (id) => redis.incr(key('reads', id)),
    counterGet: async (id) => Number(await redis.get(key('reads', id))),
    sequenceNext: () => redis.incr(key('order', 'last')),
    async lockAndRelease(id) {
      const token = randomUUID();
      await redis.set(key('product', id), token, 'PX', 30_000, 'NX');
      return (await redis.release(key('product', id), token)) === 1;
    },
    mapSet: (id, field, value) => redis.hset(key('cart', id), field, value),
    mapGet: async (id, field) => Number(await redis.hget(key('cart', id), field)),
    async mapEntries(id) {
      const entries = Object.entries(await redis.hgetall(key('cart', id)));
      return new Map(entries.map(([field, value]) => [field, Number(value)]));
    },
    listPush: (id, value) =>
      Promise.all([redis.lpush(key('feed', id), value), redis.ltrim(key('feed', id), 0, 19)]),
    listRange: (id, limit) => redis.lrange(key('feed', id), 0, limit - 1),
    async queueCycle(id, value) {
      await redis.rpush(key('jobs', id), value);
      const taken = await redis.lmove(key('jobs', id), key('taken', id), 'LEFT', 'RIGHT');
      return (await redis.lrem(key('taken', id), 1, taken)) === 1;
    },
    setAdd: (id, member) => redis.sadd(key('likes', id), member),
    setHas: async (id, member) => (await redis.sismember(key('likes', id), member)) === 1,
    boardIncrement: async (id, member) => Number(await redis.zincrby(key('news', id), 1, member)),
    boardScore: async (id, member) => Number(await redis.zscore(key('news', id), member)),
    async boardTop(id, count) {
      const flat = await redis.zrevrange(key('news', id), 0, count - 1, 'WITHSCORES');
      const top = [];
      for (let at = 0; at < flat.length; at += 2) {
        top.push({ member: flat[at], score: Number(flat[at + 1]), rank: at / 2 + 1 });
      }
      return top;
    },
    uniqueAdd: (id, member) => redis.pfadd(key('visitors', id), member),
    uniqueCount: (id) => redis.pfcount(key('visitors', id)),
  };
}
