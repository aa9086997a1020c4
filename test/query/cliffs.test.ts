import { Entity, Field, Index, PrimaryKey, Store } from 'keywright';
import { seeded } from '../support/random';
import { collect, ids, paged, range } from '../support/shop';
import { measuredStore } from './cost';
import { matches, sorted } from './reference';

@Entity('job', { indexes: 'compact' })
@Index(['owner', 'rank'])
class Job {
  @PrimaryKey id: number;
  @Index() status: string;
  @Index() at: number;
  @Index() zone: number;
  @Index() size: number;
  @Field() owner: string;
  @Field() rank: number;
  @Field() weight: number;
}

const COUNT = 24_000;
const random = seeded(17);
/** Skewed, and correlated with the id and with each other. */
const rows = range(COUNT).map((id) => ({
  id,
  at: id,
  status: id >= COUNT - 500 ? 'pending' : id % 4 ? 'done' : 'failed',
  zone: Math.floor(Math.log2(1 + random.int(1024))),
  size: id % 4 ? random.int(50) : random.chance(0.002) ? 0 : 50 + random.int(50),
  owner: id >= COUNT / 2 ? 'recent' : `o${id % 20}`,
  rank: random.int(1000),
  weight: random.int(1e6),
}));

let server, close, measure, jobs;
beforeAll(async () => {
  const measured = await measuredStore([Job]);
  ({ server, close, measure } = measured);
  jobs = measured.store.repository(Job);
  await jobs.insertMany(rows);
});
afterAll(() => close());

const expected = ({ where, orderBy }) =>
  ids(
    sorted(
      rows.filter((row) => matches(row, where)),
      orderBy,
    ),
  );

test('a walk that finds nothing gives way', async () => {
  const query = { where: { status: 'pending' }, orderBy: { at: 'asc' } };
  const { result, commands } = await measure(() => jobs.findOne(query));
  expect(result.id).toBe(COUNT - 500);
  expect(commands).toBeLessThan(500 * 2);
});

test('a walk is tried even where a sort looks cheaper', async () => {
  const query = { where: { status: 'pending' }, orderBy: { at: 'desc' }, limit: 20 };
  const { result, loads } = await measure(() => jobs.find(query));
  expect([ids(result), loads]).toEqual([expected(query).slice(0, 20), 20]);
});

test('two indexes are intersected before records are loaded', async () => {
  const query = { where: { status: 'failed', size: { lt: 10 } }, orderBy: { id: 'asc' } };
  const all = expected(query);
  expect(all.length).toBeLessThan(30);
  const found = await measure(() => jobs.find({ where: query.where }));
  expect([ids(sorted(found.result, query.orderBy)), found.loads]).toEqual([all, all.length]);
  const counted = await measure(() => jobs.count({ where: query.where }));
  expect([counted.result, counted.loads]).toEqual([all.length, all.length]);
});

test.each([
  ['a field with no index', { weight: 'asc' }],
  ['large groups of ties', { status: 'asc', weight: 'desc' }],
])('iterating and skipping by %s are linear', async (_, orderBy) => {
  const query = { where: { status: 'done' }, orderBy };
  const all = expected(query);
  const iterated = await measure(() => collect(jobs.iterate(query)));
  expect(ids(iterated.result)).toEqual(all);
  expect(iterated.commands).toBeLessThan(all.length * 2.2);
  const offset = all.length >> 1;
  const skipped = await measure(() => jobs.find({ ...query, offset, limit: 20 }));
  expect(ids(skipped.result)).toEqual(all.slice(offset, offset + 20));
  expect(skipped.commands).toBeLessThan(all.length * 1.7);
});

describe('the first field of a compound index, with recent ids', () => {
  const where = { owner: 'recent' };

  test('a page loads about a page', async () => {
    const { result, loads } = await measure(() => jobs.findPage({ where, limit: 20 }));
    expect(ids(result.items)).toEqual(range(20).map((i) => COUNT / 2 + i));
    expect(loads).toBeLessThan(100);
  });

  test('a sort and an iteration load only its records', async () => {
    const query = { where, orderBy: { weight: 'asc' }, limit: 20 };
    const top = await measure(() => jobs.find(query));
    expect([ids(top.result), top.loads]).toEqual([expected(query).slice(0, 20), COUNT / 2]);
    const iterated = await measure(() => collect(jobs.iterate({ where })));
    expect(iterated.result).toHaveLength(COUNT / 2);
    expect(iterated.commands).toBeLessThan(COUNT * 0.6);
  });

  test('offsets give each record once', async () => {
    const offsets = range(4).map((page) => page * 2000);
    const pages = await Promise.all(
      offsets.map((offset) => jobs.find({ where, offset, limit: 2000 })),
    );
    expect(new Set(ids(pages.flat())).size).toBe(8000);
  });
});

test('a compound index that is too large to read at once is walked by id, or else refused', async () => {
  const small = await Store.open({
    redis: server.url,
    prefix: 'small',
    entities: [Job],
    policy: { pageSize: 4 },
  });
  try {
    // With such small pages, a few thousand entries are more than one step can read.
    const some = small.repository(Job);
    await some.insertMany(rows.slice(0, 5000).map((row) => ({ ...row, owner: 'one' })));
    await small.sessions.tables[0].flush();
    const where = { owner: 'one' };
    expect(await paged(some, { where }, 1000)).toHaveLength(5000);
    expect(await some.find({ where })).toHaveLength(5000);
    await expect(some.find({ where, offset: 4900, limit: 20 })).rejects.toMatchObject({
      name: 'UnindexedQueryError',
      message: expect.stringContaining("add @Index(['owner'])"),
    });
  } finally {
    await small.close();
  }
});

test('a compound index that proves too large is read once, and bounds the walk of a page', async () => {
  const small = await Store.open({
    redis: server.url,
    prefix: 'late',
    entities: [Job],
    policy: { pageSize: 4 },
  });
  try {
    const some = small.repository(Job);
    await some.insertMany(
      rows.slice(0, 9000).map((row) => ({ ...row, owner: row.id < 4000 ? 'early' : 'late' })),
    );
    await small.sessions.tables[0].flush();
    const where = { owner: 'late' };
    await expect(some.findPage({ where, limit: 20 })).rejects.toThrow("add @Index(['owner'])");
    const all = await measure(() => collect(some.iterate({ where })));
    expect(all.result).toHaveLength(5000);
    const walk = await measure(() => collect(some.iterate()));
    expect(all.commands).toBeLessThan(walk.commands * 2);
    // The last step reads nothing ahead, and must not be refused for what the first one wasted.
    expect(await collect(some.iterate({ where, limit: 300 }))).toHaveLength(300);
  } finally {
    await small.close();
  }
});

test("each query's commands are within a small multiple of its best plan's", async () => {
  const conditions = {
    status: () => random.pick(['pending', 'failed', 'done']),
    zone: () => random.pick([random.int(11), { gte: random.int(11) }]),
    size: () => random.pick([random.int(100), { lt: random.int(60) }]),
    at: () => ({ [random.pick(['lt', 'gte'])]: random.int(COUNT) }),
  };
  const fields = Object.keys(conditions);
  for (let round = 0; round < 60; round++) {
    const named = [random.pick(fields), ...random.list(2, () => random.pick(fields))];
    const where = Object.fromEntries(named.map((field) => [field, conditions[field]()]));
    const by = random.pick(['at', 'size', 'zone']);
    const query = {
      where,
      orderBy: { [by]: random.pick(['asc', 'desc']) },
      limit: random.pick([1, 20, 100]),
    };
    const within = (field) =>
      rows.filter((row) => !(field in where) || matches(row, { [field]: where[field] }));
    // The plans are to sort the matches of one index, or to walk that of the order.
    const walked = sorted(within(by), query.orderBy);
    const hits = walked.flatMap((row, at) => (matches(row, where) ? at + 1 : []));
    const best = Math.min(
      hits[query.limit - 1] ?? walked.length,
      ...named.map((field) => within(field).length),
    );
    const { result, commands } = await measure(() => jobs.find(query));
    expect({ query, ids: ids(result) }).toEqual({
      query,
      ids: hits.slice(0, query.limit).map((at) => walked[at - 1].id),
    });
    expect({ query, best, over: Math.max(commands - (best * 5 + 100), 0) }).toEqual({
      query,
      best,
      over: 0,
    });
  }
});
