import { Field, recordOf } from 'keywright';
import { define } from '../../schema/define';
import { sandbox } from '../../support/store';

class Login {
  @Field({ tag: 1 }) name: string;
  @Field({ tag: 2, hidden: true, optional: true }) token?: string;
}

describe.each(['hash', 'protobuf'])('stored as %s', (storage) => {
  const [work, bare] = [{ name: 'ada', token: 'SECRET' }, { name: 'bob' }];

  async function setUp() {
    const User = define({ logins: { type: recordOf(() => Login), tag: 2 } }, { storage });
    const users: any = (await (await sandbox()).open([User])).repository(User);
    await users.insert({ id: 1, logins: { work, bare } });
    const stored = async () => (await users.findById(1, { select: ['logins.*.token'] })).logins;
    return { users, user: await users.findById(1), stored };
  }

  test('a copy of an entry under another key is refused, as it lacks the hidden values', async () => {
    const { users, user, stored } = await setUp();
    const logins = { home: { ...user.logins.work } };
    for (const write of [
      () => users.save(Object.assign(user, { logins })),
      () => users.update(1, { logins }),
      () => users.upsert({ id: 1, logins }),
      () => users.replace({ id: 1, logins }),
    ]) {
      await expect(write()).rejects.toThrow(/thing.logins has a new entry without its hidden/);
    }
    expect(await stored()).toEqual({ work, bare });
  });

  test('a loaded entry moves with its hidden values, beside a new entry', async () => {
    const { users, user, stored } = await setUp();
    user.logins = { home: Object.assign(user.logins.work, { name: 'eve' }), other: bare };
    await users.save(user);
    expect(await stored()).toEqual({ home: { ...work, name: 'eve' }, other: bare });
  });

  test('an entry may be added, removed, or replaced by one with its own hidden values', async () => {
    const { users, stored } = await setUp();
    await users.update(1, { logins: { work: { name: 'ada' }, other: bare } });
    expect(await stored()).toEqual({ work, other: bare });
    const home = { name: 'ada', token: 'new' };
    await users.update(1, { logins: { home } });
    expect(await stored()).toEqual({ home });
    await users.update(1, { logins: {} });
    expect(await stored()).toEqual({});
  });
});
