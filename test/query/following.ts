/** What the tests of reads that follow ids share. */
import { Entity, Field, Index, ManyToOne, PrimaryKey } from 'keywright';
import { range } from '../support/shop';

export function defineClub(member: any = {}, team: any = {}, idType: any = Number) {
  @Entity('team', { group: 'club', ...team })
  class Team {
    @PrimaryKey({ tag: 1, type: idType }) id: any;
    @Field({ tag: 2 }) name: string;
  }
  @Entity('member', { group: 'club', ...member })
  @Index(['city', 'score'])
  class Member {
    @PrimaryKey({ tag: 1, type: idType }) id: any;
    @Index({ unique: true }) @Field({ tag: 2 }) email: string;
    @Index() @Field({ tag: 3 }) score: number;
    @Field({ tag: 4 }) city: string = 'Oslo';
    @Field({ tag: 5, type: idType, optional: true }) teamId?: any;
    @Field({ tag: 6, optional: true }) bio?: string;
    @ManyToOne(() => Team, { by: 'teamId', onDelete: 'ignore' }) team?: any;
  }
  return [Team, Member];
}

export const memberRow = (id) => ({ id, email: `m${id}`, score: id, teamId: id % 3 });

/** Fills a store with three teams and some members. */
export async function fill(store, [Team, Member], count = 40) {
  const [teams, members] = [store.repository(Team), store.repository(Member)];
  await teams.insertMany(range(3).map((id) => ({ id, name: `t${id}` })));
  await members.insertMany(range(count).map(memberRow));
  return { teams, members };
}

/** Counts the round trips of a call that has run before. Commands with no reply between them make one. */
export function tripCounter(redis) {
  const trips = new Set();
  const send = redis.sendCommand.bind(redis);
  redis.sendCommand = (...args) => {
    trips.add(redis.stream?.bytesRead);
    return send(...args);
  };
  return async (call) => {
    await call();
    trips.clear();
    await call();
    return trips.size;
  };
}
