import { ManyToMany, ManyToOne } from 'keywright';
import { buildEntities } from '../../../src/schema/build/entities';
import { define } from '../../schema/define';
import { sandbox } from '../../support/store';
import { defineBlog, ids, repositories } from './blog';
import { rows } from './family';

async function openBlog(options) {
  const classes = defineBlog(options);
  const store = await (await sandbox()).open(classes);
  return { store, classes, ...repositories(store, classes) };
}

test('join records link and unlink both sides, and follow their delete rules', async () => {
  const { posts, tags, links } = await openBlog({ onDelete: 'cascade' });
  await posts.insertMany(rows(2));
  await tags.insertMany(rows(3));
  await links.insertMany(
    rows(4, (id) => ({ postId: [1, 1, 1, 2][id - 1], tagId: [3, 1, 2, 1][id - 1] })),
  );
  const tagsOfPosts = async () =>
    (await posts.find({ include: ['tags'] })).map((one) => ids(one.tags));
  expect(await tagsOfPosts()).toEqual([[3, 1, 2], [1]]);
  expect(ids((await tags.findById(1, { include: ['posts'] })).posts)).toEqual([1, 2]);
  await links.delete(1);
  await tags.delete(1);
  expect(await tagsOfPosts()).toEqual([[2], []]);
});

test('a write that changes the property says how to link and unlink', async () => {
  const { posts, tags, links } = await openBlog({});
  const [first, second] = await tags.insertMany(rows(2));
  await posts.insert({ id: 1, tags: [] });
  await links.insert({ id: 1, postId: 1, tagId: 1 });
  const load = () => posts.findById(1, { include: ['tags'] });
  for (const write of [
    () => posts.insert({ id: 2, tags: [first] }),
    () => posts.update(1, { tags: [] }),
    () => posts.upsert({ id: 1, tags: [second] }),
    () => load().then((post) => (post.tags.push(second), posts.save(post))),
    () => load().then((post) => (post.tags.pop(), posts.save(post))),
  ]) {
    await expect(write()).rejects.toMatchObject({
      name: 'ValidationError',
      field: 'tags',
      message: expect.stringMatching(
        /@ManyToMany.*insert a record to link.*delete that record to unlink/,
      ),
    });
  }
  await posts.save(Object.assign(await load(), { text: 'new' }));
  expect(await load()).toMatchObject({ text: 'new', tags: [{ id: 1 }] });
});

test("a shared side shows only the scope's links, and needs a scope", async () => {
  const { store, classes, tags } = await openBlog({ scoped: ['post', 'comment', 'link'] });
  await tags.insert({ id: 1 });
  for (const text of ['a', 'b']) {
    const { posts, links } = repositories(store.scope(text), classes);
    await posts.insert({ id: 1, text });
    await links.insert({ id: 1, postId: 1, tagId: 1 });
  }
  const scoped = repositories(store.scope('b'), classes);
  for (const include of [['posts'], { posts: { limit: 5, include: ['tags'] } }]) {
    expect((await scoped.tags.findById(1, { include })).posts).toMatchObject([{ text: 'b' }]);
    await expect(tags.findById(1, { include })).rejects.toMatchObject({ name: 'ScopeError' });
  }
});

test('in a transaction, links are read as committed', async () => {
  const { store, classes, posts, tags, links } = await openBlog({});
  await Promise.all([posts.insert({ id: 1 }), tags.insert({ id: 1 })]);
  await store.transaction(async (tx) => {
    await links.insert({ id: 1, postId: 1, tagId: 1 });
    expect((await posts.findById(1, { include: ['tags'] })).tags).toEqual([]);
    await expect(tx.repository(classes[0]).findById(1, { include: ['tags'] })).rejects.toThrow(
      'reads only by id',
    );
  });
});

function defineFollows(relations, fields = ['from', 'to']) {
  const through = () => Follow;
  const User = define(
    Object.fromEntries(
      Object.entries<any>(relations).map(([name, options]) => [
        name,
        ManyToMany(() => User, { through, ...options }),
      ]),
    ),
    { name: 'user' },
  );
  const sides = fields.map((name) => ({
    [`${name}Id`]: { type: Number },
    [name]: ManyToOne(() => User, { by: `${name}Id` }),
  }));
  const Follow = define(Object.assign({}, ...sides), { name: 'follow' });
  return [User, Follow];
}

test('a class can be linked to itself', async () => {
  const classes = defineFollows({ follows: { by: 'fromId' }, followers: { to: 'fromId' } });
  const store = await (await sandbox()).open(classes);
  const [users, follows] = classes.map((one) => store.repository(one)) as any[];
  await users.insertMany(rows(3));
  await follows.insertMany(rows(2, (id) => ({ fromId: id, toId: id + 1 })));
  expect(await users.findById(2, { include: ['follows', 'followers'] })).toMatchObject({
    follows: [{ id: 3 }],
    followers: [{ id: 1 }],
  });
});

test.each([
  [defineFollows({ all: {} }), "as in { by: 'fromId' }"],
  [defineFollows({ all: { by: 'aId' } }, ['a', 'b', 'c']), "as in { to: 'bId' }"],
  [defineFollows({ all: {} }, ['a']), 'needs a field for each side'],
  [defineFollows({ all: { by: 'typo' } }), "{ by: 'typo' }) to it"],
  [defineFollows({ all: {} }, []), 'does not lead to'],
  [defineFollows({ all: { through: undefined } }), 'needs a class and a join entity'],
  [defineFollows({ all: { by: 'fromId' } }).slice(0, 1), 'list it in `entities`'],
])('a join that does not fit is refused (%#)', (classes, message) => {
  expect(() => buildEntities(classes)).toThrow(message);
});
