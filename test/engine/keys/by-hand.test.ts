import { Entity, Field, Index, PrimaryKey } from 'keywright';
import { sandbox } from '../../support/store';

async function open(storage) {
  @Entity('user', { storage })
  class User {
    @PrimaryKey({ tag: 1 }) id: number;
    @Index({ unique: true }) @Field({ tag: 2, optional: true }) name?: string;
  }
  const box = await sandbox();
  const store = await box.open([User]);
  return { ...box, store, User, users: store.repository(User) };
}

describe.each(['hash', 'protobuf'])('%s', (storage) => {
  test.each([
    ['RPUSH', 'a'],
    ['SET', 'hello'],
    ['HSET', 'id', '1'],
    ['HSET', 'other', '1'],
  ])('a key that %s %s made is named in an error, and left alone', async (command, ...args) => {
    const { client, prefix, store, users, User } = await open(storage);
    const key = users.keyOf(1);
    await client.call(command, key, ...args);
    await client.set(`${prefix}:{user}:name:a`, '1');
    const before = await client.dumpBuffer(key);
    for (const write of [
      () => users.insert({ id: 1 }),
      () => users.replace({ id: 1 }),
      () => users.insert({ id: 2, name: 'a' }),
      () => store.transaction((tx) => tx.repository(User).insert({ id: 1 })),
    ]) {
      await expect(write()).rejects.toMatchObject({ name: 'CorruptRecordError', key });
    }
    expect(await client.dumpBuffer(key)).toEqual(before);
  });

  test('a unique value under a key of another type is an error that names the key', async () => {
    const { client, prefix, users } = await open(storage);
    const key = `${prefix}:{user}:name:a`;
    await client.rpush(key, 'x');
    const failure = { name: 'CorruptRecordError', key };
    await expect(users.insert({ id: 1, name: 'a' })).rejects.toMatchObject(failure);
  });

  test('persist removes a deadline that EXPIRE set', async () => {
    const { client, users } = await open(storage);
    await users.insert({ id: 1 });
    await client.expire(users.keyOf(1), 600);
    expect([await users.persist(1), await users.ttl(1)]).toEqual([true, null]);
  });
});
