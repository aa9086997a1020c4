import { Entity, Index, PrimaryKey } from 'keywright';
import { sandbox } from '../../support/store';

test.each([1, 4])(
  'a claim of another Redis type is corrupt, in %i partitions',
  async (partitions) => {
    @Entity('user', { partitions })
    class User {
      @PrimaryKey id: number;
      @Index({ unique: true }) email: string;
    }
    const box = await sandbox();
    const store = await box.open([User]);
    const users = store.repository(User);
    await users.insert({ id: 1, email: 'a' });
    const key = (await box.keys()).find((one) => one.endsWith(':email:a'));
    await box.client.multi().del(key).sadd(key, 'x').exec();
    for (const call of [
      () => users.findOne({ where: { email: 'a' } }),
      () => users.find({ where: { email: { in: ['a', 'b'] } } }),
      () => users.insert({ id: 2, email: 'a' }),
    ]) {
      await expect(call()).rejects.toMatchObject({ name: 'CorruptRecordError', key });
    }
    expect(await users.findOne({ where: { email: 'b' } })).toBeNull();
    expect((await store.check()).problems).not.toEqual([]);
    await box.client.del(key);
    await store.check({ repair: true });
    expect(await users.findOne({ where: { email: 'a' } })).toMatchObject({ id: 1 });
  },
);
