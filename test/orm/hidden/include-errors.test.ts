import { Entity, Field, ManyToMany, ManyToOne, OneToMany, PrimaryKey } from 'keywright';
import { sandbox } from '../../support/store';
import { expectNoSecret, failure } from './users';

@Entity('user', { group: 'teams' })
class User {
  @PrimaryKey id: number;
  @Field({ hidden: true }) pin?: number;
  @Field() age: number;
}

@Entity('team', { group: 'teams' })
class Team {
  @PrimaryKey id: number;
  @ManyToMany(() => User, { through: () => Member }) users?: User[];
  @OneToMany(() => Member, { by: 'teamId' }) members?: Member[];
}

@Entity('member', { group: 'teams' })
class Member {
  @PrimaryKey id: number;
  @Field() teamId: number;
  @Field() userId: number;
  @Field({ hidden: true }) code?: number;
  @ManyToOne(() => Team, { by: 'teamId' }) team?: Team;
  @ManyToOne(() => User, { by: 'userId' }) user?: User;
}

async function errorOf(include) {
  const store = await (await sandbox()).open([User, Team, Member]);
  return failure(store.repository(Team).findById(1, { include }));
}

const users = { where: { pin: 'SECRET' } };

test.each([
  { users },
  { members: { where: { code: { in: ['SECRET'] } } } },
  { members: { include: { team: { include: { users } } } } },
  { users, misspelt: true },
  { users: [users] },
])('the error of include %j holds no hidden value', async (include) => {
  const error = await errorOf(include);
  expect(error.name).toBe('ValidationError');
  expectNoSecret(error);
});

test('the error keeps the value of a field that is not hidden', async () => {
  const error = await errorOf({ users: { where: { age: 'old' } } });
  expect(error).toMatchObject({ entity: 'user', field: 'age', value: 'old' });
});
