// What a careful programmer writes by hand: the fewest plain commands, sent together by
// auto-pipelining. Nothing is validated, guarded or atomic.
import { once } from 'node:events';
import { requireProject } from '../harness/project.js';
import { shapes } from '../workloads/shapes.js';

const { Cluster, Redis } = requireProject('ioredis');

const same = (value) => value;
const CODECS = {
  string: { encode: same, decode: same },
  int: { encode: same, decode: Number },
  boolean: { encode: Number, decode: (text) => text === '1' },
  date: { encode: Number, decode: (text) => new Date(Number(text)) },
  object: { encode: JSON.stringify, decode: JSON.parse },
};

export async function open({ redis: { url, nodes, prefix }, shape, ttl }) {
  const options = { enableAutoPipelining: true };
  const redis = url ? new Redis(url, options) : new Cluster(nodes, options);
  await once(redis, 'ready');

  const fields = shapes[shape].map((field) => ({ ...field, ...CODECS[field.type] }));
  const names = fields.map(({ name }) => name);
  const indexed = fields.filter(({ index }) => index);
  const indexedNames = indexed.map(({ name }) => name);
  const recordKey = (id) => `${prefix}:user:id:${id}`;
  const valueKey = (name, value) => `${prefix}:user:${name}:${value}`;
  const rangeKey = (name) => `${prefix}:user:${name}`;

  function addEntry({ name, index }, value, id) {
    if (index === 'range') return redis.zadd(rangeKey(name), Number(value), id);
    if (index === 'equality') return redis.zadd(valueKey(name, value), 0, id);
    return redis.set(valueKey(name, value), id, ...(ttl ? ['EX', ttl] : []));
  }

  function removeEntry({ name, index }, value, id) {
    if (index === 'unique') return redis.del(valueKey(name, value));
    return redis.zrem(index === 'range' ? rangeKey(name) : valueKey(name, value), id);
  }

  async function getNarrow(id) {
    const values = await redis.hmget(recordKey(id), names);
    if (values[0] === null) return null;
    const record = {};
    for (let n = 0; n < fields.length; n++) record[names[n]] = fields[n].decode(values[n]);
    return record;
  }

  async function getWide(id) {
    const record = await redis.hgetall(recordKey(id));
    if (record.id === undefined) return null;
    for (const { name, decode } of fields) record[name] = decode(record[name]);
    return record;
  }

  // HMGET has the shorter reply, but searches a small hash anew for each field.
  const get = fields.length > 50 ? getWide : getNarrow;
  const getAll = (ids) => Promise.all(ids.map(get));

  return {
    get,
    insert(record) {
      const pairs = [];
      for (const { name, encode } of fields) pairs.push(name, encode(record[name]));
      const replies = indexed.map((field) => addEntry(field, record[field.name], record.id));
      replies.push(redis.hset(recordKey(record.id), pairs));
      if (ttl) replies.push(redis.expire(recordKey(record.id), ttl));
      return Promise.all(replies);
    },
    async getByEmail(email) {
      const id = await redis.get(valueKey('email', email));
      return id === null ? null : get(id);
    },
    setScore(id, score) {
      const reply = redis.hset(recordKey(id), 'score', score);
      if (!indexedNames.includes('score')) return reply;
      return Promise.all([reply, redis.zadd(rangeKey('score'), score, id)]);
    },
    patch: (id, values) => redis.hset(recordKey(id), values),
    async delete(id) {
      const values = indexed.length > 0 ? await redis.hmget(recordKey(id), indexedNames) : [];
      const replies = indexed.map((field, n) => removeEntry(field, values[n], id));
      return Promise.all([...replies, redis.del(recordKey(id))]);
    },
    countByCountry: (country) => redis.zcard(valueKey('country', country)),
    topByCountry: (country, limit) =>
      redis.zrange(valueKey('country', country), 0, limit - 1).then(getAll),
    topByScore: (lowest, limit) =>
      redis.zrangebyscore(rangeKey('score'), lowest, '+inf', 'LIMIT', 0, limit).then(getAll),
  };
}
