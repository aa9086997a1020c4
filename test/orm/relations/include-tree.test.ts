import fc from 'fast-check';
import { Redis } from 'ioredis';
import { measuredStore } from '../../query/cost';
import { tripCounter } from '../../query/following';
import { standaloneUrl } from '../../support/servers';
import { afterTest, sandbox } from '../../support/store';
import { defineBlog, ids, repositories } from './blog';
import { rows } from './family';

const ALL = ['post', 'comment', 'tag', 'link'];

/** Some ids lead to no record, and some pairs are linked twice. */
const sample = (shift) => ({
  posts: rows(5, (id) => ({ rank: (id + shift) % 3, text: `p${id}.${shift}` })),
  comments: rows(24, (id) => ({
    postId: id % 7 === 0 ? null : ((id * id + shift) % 6) + 1,
    rank: (id * 5) % 4,
    text: `c${id}.${shift}`,
  })),
  tags: rows(7, (id) => ({ rank: (id * 2) % 3, text: `t${id}.${shift}` })).slice(2),
  links: rows(40, (id) => ({
    postId: ((id + shift) % 6) + 1,
    tagId: id % 11 === 0 ? null : ((id * id) % 9) + (id % 2),
    rank: 0,
  })),
});

async function fill(all, data) {
  for (const name in data) await all[name].insertMany(data[name]);
}

/** What `include` should give, worked out on plain data. */
function expected(data, kind, row, { select, include = {} }: any) {
  const byId = (list, id) => list.find((one) => one.id === id);
  const linked = (own, far, list) => {
    const links = data.links.filter((link) => link[own] === row.id);
    return [...new Set(links.map((link) => byId(list, link[far])))].filter(Boolean);
  };
  const shown = select && ['id', ...select, ...(include.post ? ['postId'] : [])];
  const result = Object.fromEntries(
    Object.entries(row).filter(([key]) => !shown || shown.includes(key)),
  );
  for (const [name, given] of Object.entries<any>(include)) {
    const options = given === true ? {} : given;
    if (name === 'post') {
      const post = byId(data.posts, row.postId);
      result.post = post ? expected(data, 'posts', post, options) : null;
      continue;
    }
    const { where, orderBy, limit } = options;
    let list =
      name === 'comments'
        ? data.comments.filter(({ postId }) => postId === row.id)
        : kind === 'posts'
          ? linked('postId', 'tagId', data.tags)
          : linked('tagId', 'postId', data.posts);
    if (where) list = list.filter(({ rank }) => rank >= where.rank.gte);
    if (orderBy) list.sort((a, b) => a.rank - b.rank || a.id - b.id);
    if (orderBy?.rank === 'desc') list.reverse();
    result[name] = list.slice(0, limit).map((one) => expected(data, name, one, options));
  }
  return result;
}

const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });

function trees(kind, depth) {
  const relation = (target, many) =>
    fc.oneof(
      { arbitrary: fc.constant(true), weight: 1 },
      {
        weight: 4,
        arbitrary: some({
          select: fc.subarray(['rank', 'text']),
          ...(depth > 1 && { include: trees(target, depth - 1) }),
          ...(many && {
            limit: fc.nat(4),
            where: fc.nat(3).map((gte) => ({ rank: { gte } })),
            orderBy: fc.constantFrom({ rank: 'asc' }, { rank: 'desc' }),
          }),
        }),
      },
    );
  if (kind === 'comments') return some({ post: relation('posts', false) });
  if (kind === 'tags') return some({ posts: relation('posts', true) });
  return some({ comments: relation('comments', true), tags: relation('tags', true) });
}

const plain = (value) =>
  JSON.parse(JSON.stringify(value, (key, one) => (key === 'tenant' ? undefined : one)));

test.each([
  ['hashes of one group', 'standalone', { group: 'blog' }],
  ['a cached side', 'standalone', { tag: { cache: { max: 3 } } }],
  ['partitioned protobuf', 'cluster', { partitions: 3, storage: 'protobuf' }],
  ['tenants', 'cluster', { group: 'blog', scoped: ALL, partitions: 1 }],
  ['tenants in protobuf', 'standalone', { scoped: ALL, storage: 'protobuf' }],
])('any tree gives what the data says: %s', async (_name, topology, options: any) => {
  const classes = defineBlog(options);
  const store = await (await sandbox(topology)).open(classes);
  const all = repositories(options.scoped ? store.scope('a') : store, classes);
  const data = sample(0);
  await fill(all, data);
  if (options.scoped) await fill(repositories(store.scope('b'), classes), sample(1));
  const calls = fc
    .constantFrom('posts', 'comments', 'tags')
    .chain((kind) =>
      fc.tuple(
        fc.constant(kind),
        trees(kind, 3),
        fc.option(fc.subarray(['text']), { nil: undefined, freq: 2 }),
      ),
    );
  const property = fc.asyncProperty(calls, async ([kind, include, select]) => {
    const wanted = data[kind].map((row) => expected(data, kind, row, { include, select }));
    const query = { include, select, orderBy: { id: 'asc' } };
    expect(plain(await all[kind].find(query))).toEqual(wanted);
    if (!options.scoped) return;
    const across = repositories(store.acrossScopes(), classes)[kind];
    expect(plain(await across.find({ ...query, where: { tenant: 'a' } }))).toEqual(wanted);
  });
  await fc.assert(property, { seed: 18, numRuns: 50 });
});

test('limit bounds what is read for each parent', async () => {
  const classes = defineBlog();
  const { store, measure, close } = await measuredStore(classes);
  afterTest(close);
  const all = repositories(store, classes);
  await fill(all, {
    posts: rows(2),
    comments: rows(600, (id) => ({ postId: (id % 2) + 1, rank: id })),
    tags: rows(600),
    links: rows(600, (id) => ({ postId: (id % 2) + 1, tagId: id })),
  });
  for (const [name, options, first, reads] of [
    ['comments', {}, [2, 4, 6], 6],
    ['comments', { orderBy: { rank: 'desc' } }, [600, 598, 596], 6],
    ['tags', {}, [2, 4, 6], 12],
  ] as const) {
    const include = { [name]: { ...options, limit: 3 } };
    const { result, loads } = await measure(() => all.posts.findByIds([1, 2], { include }));
    expect(ids(result[0][name])).toEqual(first);
    expect(loads).toBe(2 + reads);
  }
});

test('round trips follow the depth, and not the number of parents', async () => {
  const redis = new Redis(standaloneUrl());
  afterTest(() => redis.disconnect());
  const classes = defineBlog({ group: 'blog' });
  const store = await (await sandbox()).open(classes, { redis, policy: { pageSize: 3500 } });
  const all = repositories(store, classes);
  await fill(all, {
    posts: rows(30),
    comments: rows(120, (id) => ({ postId: (id % 30) + 1 })),
    tags: rows(10),
    links: rows(90, (id) => ({ postId: (id % 30) + 1, tagId: (id % 7) + 1 })),
  });
  const trips = tripCounter(redis);
  for (const [include, count] of [
    [{ comments: { limit: 2 } }, 2],
    [{ comments: { select: ['text'], include: ['post'] } }, 2],
    [['tags', 'comments'], 2],
    [{ tags: { limit: 2 } }, 3],
    [{ tags: { include: { posts: true } } }, 3],
  ] as const) {
    const load = (many) => trips(() => all.posts.findByIds(ids(rows(many)), { include }));
    expect([include, await load(1), await load(30)]).toEqual([include, count, count]);
  }
});

test('a child that has expired does not count towards the limit', async () => {
  const classes = defineBlog();
  const box = await sandbox();
  const { posts, comments } = repositories(await box.open(classes), classes);
  await posts.insert({ id: 1 });
  await comments.insertMany(
    rows(5, () => ({ postId: 1 })),
    { ttl: 100 },
  );
  await box.client.del(comments.keyOf(1), comments.keyOf(2));
  const post = await posts.findById(1, { include: { comments: { limit: 2 } } });
  expect(ids(post.comments)).toEqual([3, 4]);
});

test('a partly loaded tree can be saved, and loses nothing', async () => {
  const classes = defineBlog();
  const all = repositories(await (await sandbox()).open(classes), classes);
  await fill(all, { posts: rows(1), comments: rows(3, () => ({ postId: 1, text: 'kept' })) });
  const post = await all.posts.findById(1, {
    include: { comments: { select: ['rank'], limit: 1 } },
  });
  await all.comments.save(Object.assign(post.comments[0], { rank: 5 }));
  await all.posts.save(Object.assign(post, { text: 'new' }));
  expect(await all.comments.findById(1)).toMatchObject({ rank: 5, text: 'kept', postId: 1 });
  expect(await all.comments.count({ where: { postId: 1 } })).toBe(3);
});

test('a wrong tree is refused, even with no record to include it in', async () => {
  const classes = defineBlog();
  const { posts } = repositories(await (await sandbox()).open(classes), classes);
  const cycle: any = { comments: { include: { post: {} } } };
  cycle.comments.include.post.include = cycle;
  for (const [include, message] of [
    ['comments', 'an array or an object of its relations: comments, tags'],
    [{ text: true }, 'its relations: comments, tags'],
    [{ comments: 1 }, 'must be true, false or an object'],
    [{ comments: ['post'] }, 'must be true, false or an object'],
    [{ comments: { take: 1 } }, 'write limit: 20'],
    [{ comments: { limit: -1 } }, 'whole number'],
    [{ tags: { select: ['postId'] } }, 'tag has no field "postId"'],
    [{ tags: { where: { rank: 'a' } } }, 'tag.rank'],
    [{ comments: { include: { post: { limit: 1 } } } }, 'comment.post has no option limit'],
    [cycle, 'policy.maxDepth'],
  ]) {
    await expect(posts.find({ include })).rejects.toThrow(message);
  }
  await posts.insert({ id: 1 });
  const post = await posts.findById(1, { include: { comments: false, tags: undefined } });
  expect(plain(post)).toEqual({ id: 1, rank: 0 });
});
