import { UNSET } from 'keywright';
import { defineUser, expectClean, ids, range } from '../../support/shop';
import { seeded } from '../../support/random';
import { sandbox } from '../../support/store';

const SEED = Number(process.env.KEYWRIGHT_SEED ?? 1);
const CALLERS = 6;
const IDS_EACH = 10;
const DEFAULTS = { country: 'CN', score: 0 };
const NOTES = ['', 'a', 'b:c', '李', null];
const TAGS = ['x', 'y', 'z', 'x y'];

const failure = (name) => Object.assign(new Error(), { name });
const outcome = (call) => call().catch((error) => error.name);

/** What a repository should do, on a plain map. */
class Model {
  constructor(public records = new Map()) {}

  put(data) {
    const record = Object.fromEntries(Object.entries(data).filter(([, value]) => value !== UNSET));
    this.records.set(record.id, record);
    return record;
  }
  /** Unique values are checked when a write or a transaction commits. */
  async commit(calls) {
    const results = await inOrder(calls, this);
    const emails = [...this.records.values()].flatMap(({ email }) => email ?? []);
    if (new Set(emails).size < emails.length) throw failure('UniqueViolationError');
    return results;
  }
  get(id) {
    if (!this.records.has(id)) throw failure('NotFoundError');
    return this.records.get(id);
  }
  async insert(data) {
    if (this.records.has(data.id)) throw failure('DuplicateKeyError');
    return this.replace(data);
  }
  async upsert(data) {
    return this.put({ ...(this.records.get(data.id) ?? DEFAULTS), ...data });
  }
  async replace(data) {
    return this.put({ ...DEFAULTS, ...data });
  }
  /** The calls' only condition is a least score. */
  check(id, options) {
    if (this.records.get(id)?.score < options?.if.score.gte) throw failure('ConflictError');
  }
  async update(id, change, options?) {
    this.check(id, options);
    const record = { ...this.get(id) };
    if (typeof change === 'function') change(record);
    else Object.assign(record, change);
    return this.put(record);
  }
  async increment(id, field, by, options?) {
    return (await this.update(id, { [field]: this.get(id)[field] + by }, options))[field];
  }
  async save(record) {
    return this.put(record);
  }
  async delete(id, options?) {
    this.check(id, options);
    return this.records.delete(id);
  }
  async findById(id) {
    return this.records.has(id) ? { ...this.get(id) } : null;
  }
  async findOne({ where }) {
    return [...this.records.values()].find(({ email }) => email === where.email) ?? null;
  }
}

/** A random call, for a repository or a model, among the ids and emails that start at `base`. */
function randomCall(random, base, first) {
  const id = base + random.int(IDS_EACH);
  const email = `u${base + random.int(IDS_EACH)}`;
  const fields = Object.entries({
    email,
    country: random.pick(['CN', 'DE']),
    score: random.int(20) - 10,
    note: random.pick(NOTES),
    tags: random.list(3, () => random.pick(TAGS)),
    bio: `b${random.int(9)}`,
  });
  const data = Object.fromEntries(fields.filter(() => random.chance(0.5)));
  const removed = { [random.pick(['email', 'note', 'tags'])]: UNSET };
  const condition = { if: { score: { gte: random.int(10) - 5 } } };
  return random.pick([
    (users) => users.insert({ id, ...data }),
    (users) => users.upsert({ id, ...data }),
    (users) => users.upsert({ id, ...removed }),
    (users) => users.replace({ id, ...data }),
    (users) => users.update(id, data),
    (users) => users.update(id, removed),
    (users) => users.update(id, (user) => void Object.assign(user, data)),
    (users) => users.increment(id, 'score', 3),
    (users) => users.findById(id).then((user) => user && users.save(Object.assign(user, data))),
    (users) => users.delete(id),
    (users) => users.update(id, data, condition),
    (users) => users.increment(id, 'score', -2, condition),
    (users) => users.delete(id, condition),
    // After a write, two records may hold one email until the transaction commits.
    (users) => (first ? users.findOne({ where: { email } }) : users.findById(id)),
  ]);
}

async function inOrder(calls, users) {
  const results = [];
  for (const call of calls) results.push(await call(users));
  return results;
}

async function expectAgreement(store, User, records) {
  const users = store.repository(User);
  const all = records.toSorted((a, b) => a.id - b.id);
  expect(await users.find({ orderBy: { id: 'asc' } })).toEqual(all);
  const byScore = all.filter((one) => one.country === 'DE').sort((a, b) => a.score - b.score);
  const query = { where: { country: 'DE' }, orderBy: { score: 'asc' } };
  expect(ids(await users.find(query))).toEqual(ids(byScore));
  for (const tag of TAGS) {
    const tagged = all.filter(({ tags }) => tags?.includes(tag));
    expect(await users.count({ where: { tags: { has: tag } } })).toBe(tagged.length);
  }
  await expectClean(store, all.length);
}

describe.each([
  ['standalone', {}, undefined],
  ['standalone', { storage: 'protobuf', indexes: 'compact' }, 4],
  ['standalone', { buckets: 3, indexes: 'compact' }, undefined],
  ['standalone', { partitions: 3, ttl: 600 }, 4],
  ['cluster', {}, 4],
  ['cluster', { storage: 'protobuf', buckets: 2 }, 5],
  ['cluster', { storage: 'protobuf', partitions: 4 }, 4],
  ['cluster', { partitions: 2, buckets: 2, indexes: 'compact' }, 6],
])('%s %j, pages of %s', (topology, options: any, pageSize) => {
  const transactions = topology === 'standalone' || !options.partitions;
  let User, stores;
  beforeEach(async () => {
    User = defineUser(options);
    const { open } = await sandbox(topology);
    stores = await Promise.all(range(3).map(() => open([User], { policy: { pageSize } })));
  });

  /** Some calls, and a function that makes them on a random store: several in a transaction. */
  function randomStep(random, base) {
    const store = random.pick(stores);
    const together = transactions && random.chance(0.25);
    const calls = range(together ? 2 + random.int(2) : 1).map((i) =>
      randomCall(random, base, i === 0),
    );
    const run = () =>
      together
        ? store.transaction((tx) => inOrder(calls, tx.repository(User)))
        : inOrder(calls, store.repository(User));
    return { calls, run };
  }

  test('callers that share indexes but not records each agree with a model', async () => {
    const models = range(CALLERS).map(async (caller) => {
      const random = seeded(SEED * 100 + caller);
      let model = new Model();
      for (const step of range(70)) {
        const { calls, run } = randomStep(random, caller * IDS_EACH);
        const next = new Model(new Map(model.records));
        const expected = await outcome(() => next.commit(calls));
        if (Array.isArray(expected)) model = next;
        const place = { caller, step, calls: calls.map(String) };
        expect([place, await outcome(run)]).toEqual([place, expected]);
      }
      return [...model.records.values()];
    });
    await Promise.allSettled(models);
    await expectAgreement(stores[0], User, (await Promise.all(models)).flat());
  });

  test('callers that fight over records leave indexes and unique values sound', async () => {
    const allowed = /^(DuplicateKey|UniqueViolation|NotFound|Conflict)Error$/;
    const callers = range(CALLERS).map(async (caller) => {
      const random = seeded(SEED * 100 + 50 + caller);
      for (let step = 0; step < 40; step++) {
        await randomStep(random, 0)
          .run()
          .catch((error) => allowed.test(error.name) || Promise.reject(error));
      }
    });
    await Promise.allSettled(callers);
    await Promise.all(callers);
    const records = (await stores[0].repository(User).findByIds(range(IDS_EACH))).filter(Boolean);
    const emails = records.flatMap(({ email }) => email ?? []);
    expect(emails).toEqual([...new Set(emails)]);
    await expectAgreement(stores[1], User, records);
  });
});
