import { Entity, Field, Index, PrimaryKey } from 'keywright';
import { ids } from '../repository/shop';
import { sandbox } from '../support/store';

test('a compound case-insensitive index leaves a field with an index of its own exact', async () => {
  @Entity('member')
  @Index(['tenant', 'email'], { unique: true, caseInsensitive: true })
  class Member {
    @PrimaryKey id: number;
    @Index() tenant: string;
    @Field() email: string;
  }
  const members = (await (await sandbox()).open([Member])).repository(Member);
  await members.insertMany([
    { id: 1, tenant: 'acme', email: 'A@x' },
    { id: 2, tenant: 'ACME', email: 'b@x' },
  ]);
  expect(ids(await members.find({ where: { tenant: 'acme' } }))).toEqual([1]);
  expect(ids(await members.find({ where: { tenant: 'acme', email: 'a@X' } }))).toEqual([1]);
  expect(await members.count({ where: { tenant: 'ACME', email: 'a@x' } })).toBe(0);
});
