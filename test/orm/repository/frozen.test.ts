import { refused, shop } from '../../support/shop';

test.each([Object.freeze, Object.seal])(
  'save refuses an entity after %p, and writes nothing',
  async (fix) => {
    const { users, User } = await shop();
    const loaded = Object.assign(await users.insert({ id: 1 }), { score: 1 });
    await refused(users.save(fix(loaded)), 'ValidationError');
    await refused(users.save(fix(Object.assign(new User(), { id: 2 }))), 'ValidationError');
    expect(await users.find()).toMatchObject([{ id: 1, score: 0 }]);
  },
);
