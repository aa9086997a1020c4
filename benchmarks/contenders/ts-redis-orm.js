import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { BaseEntity, Column, Entity } from 'ts-redis-orm';
import { shapes } from '../workloads/shapes.js';

const TYPES = { string: String, int: Number, boolean: Boolean, date: Date, object: Object };

function defineClass(fields) {
  class User extends BaseEntity {}
  for (const { name, type, index } of fields) {
    Column({
      type: index === 'equality' ? Number : TYPES[type],
      unique: index === 'unique',
      index: index === 'equality' || index === 'range',
    })(User.prototype, name);
  }
  Entity({ table: 'user' })(User);
  return User;
}

/** ts-redis-orm takes its connection from a file only. */
async function connect(User, url) {
  const { hostname, port, pathname } = new URL(url);
  const folder = await mkdtemp(path.join(tmpdir(), 'ts-redis-orm-'));
  const settings = { host: hostname, port: Number(port), db: Number(pathname.slice(1)) };
  process.env.REDISORM_CONFIG_PATH = path.join(folder, 'redisorm.json');
  await writeFile(process.env.REDISORM_CONFIG_PATH, JSON.stringify({ default: settings }));
  try {
    return await User.connect();
  } finally {
    await rm(folder, { recursive: true });
  }
}

export async function open({ redis, shape }) {
  const User = defineClass(shapes[shape]);
  const connection = await connect(User, redis.url);
  const expectCallers = (callers) => (connection.options.enableAutoPipelining = callers > 1);
  expectCallers(Infinity);

  // It cannot index text, and would scan. So indexed text is stored as a number from a table.
  const coded = shapes[shape].filter(({ index }) => index === 'equality');
  const codes = new Map(coded.flatMap(({ choices }) => choices.map((text, code) => [text, code])));
  const inCountry = (country) => User.query().where('country', '=', codes.get(country));

  // An entity parses each field when it is first read.
  function valuesOf(user) {
    if (!user) return null;
    const record = user.getValues();
    for (const { name, choices } of coded) record[name] = choices[record[name]];
    return record;
  }
  const one = ([user]) => valuesOf(user);
  const many = ([users]) => users.map(valuesOf);

  return {
    expectCallers,
    insert(record) {
      const values = { ...record };
      for (const { name } of coded) values[name] = codes.get(record[name]);
      return User.create(values).save();
    },
    get: (id) => User.find(id).then(one),
    getMany: (ids) => User.findMany(ids).then(many),
    getByEmail: (email) => User.query().findUnique('email', email).then(one),
    async setScore(id, score) {
      const [user] = await User.find(id);
      user.score = score;
      return user.save();
    },
    patchReadsFirst: true,
    async patch(id, values) {
      const [user] = await User.find(id);
      return Object.assign(user, values).save();
    },
    async delete(id) {
      const [user] = await User.find(id);
      return user.delete();
    },
    countByCountry: async (country) => (await inCountry(country).count())[0],
    topByCountry: (country, limit) => inCountry(country).limit(limit).run().then(many),
    topByScore: (lowest, limit) =>
      User.query()
        .where('score', '>=', lowest)
        .sortBy('score', 'asc')
        .limit(limit)
        .run()
        .then(many),
  };
}
