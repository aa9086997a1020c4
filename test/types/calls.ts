/** Compiled, never run: each line holds, or is an expected error. */
import { UNSET } from '../../src';
import type {
  Defaulted,
  Identifier,
  IdOf,
  OrderBy,
  Page,
  Query,
  Related,
  Repository,
  Store,
  Where,
} from '../../src';

enum Role {
  Admin = 'admin',
  Guest = 'guest',
}
enum Level {
  Low,
  High,
}

declare class Line {
  sku: string;
  quantity: number;
}

declare class Plain {
  id: number;
  name: string;
  note?: string | null;
  active: boolean;
  big: bigint;
  born?: Date;
  bytes?: Buffer;
  role: Role;
  level: Level;
  state: 'open' | 'closed';
  tags?: string[];
  roles: Role[];
  lines: Line[];
  contact?: { mail: string; visits: number };
  settings: Record<string, unknown>;
  extra: any;
  greet(): string;
}

declare class Marked {
  code: Defaulted<Identifier<string>>;
  name: string;
  score: Defaulted<number>;
  active: Defaulted<boolean>;
  role: Defaulted<Role>;
  tags: Defaulted<string[]>;
  created: Defaulted<Date>;
}

declare const store: Store;
declare const plain: Repository<Plain>;
declare const marked: Repository<Marked>;
declare function is<T>(...values: T[]): void;

is<Where<Plain>>(
  { id: { in: [1, 2] }, name: { startsWith: 'a', not: { in: ['b', null] } }, note: null },
  { active: false, big: { gt: 1n }, born: { lt: new Date() }, bytes: Buffer.alloc(1) },
  { role: Role.Admin, level: { gte: Level.High }, state: { in: ['open'], startsWith: 'o' } },
  { tags: { has: 'a' }, roles: { has: { in: [Role.Guest] } }, 'lines.sku': { has: 'a' } },
  { 'contact.mail': 'a', contact: { not: null }, extra: null, settings: null },
  { OR: [{ name: 'a' }, { OR: [{ active: { not: true } }] }] },
);
is<Where<Marked>>(
  { code: { startsWith: 'a' }, score: { gt: 1 }, active: true, role: { in: [Role.Admin] } },
  { tags: { has: 'a' }, created: { gt: new Date() } },
);
// @ts-expect-error There is no such field.
is<Where<Plain>>({ typo: 1 });
// @ts-expect-error A method is no field.
is<Where<Plain>>({ greet: null });
// @ts-expect-error The value has the wrong type.
is<Where<Plain>>({ name: 1 });
// @ts-expect-error The value has the wrong type.
is<Where<Marked>>({ score: { gt: '1' } });
// @ts-expect-error There is no such operator.
is<Where<Plain>>({ name: { like: 'a' } });
// @ts-expect-error A number has no prefix.
is<Where<Plain>>({ id: { startsWith: '1' } });
// @ts-expect-error Booleans have no range.
is<Where<Plain>>({ active: { gt: false } });
// @ts-expect-error A string is no array.
is<Where<Plain>>({ name: { has: 'a' } });
// @ts-expect-error An array takes `has`.
is<Where<Plain>>({ tags: 'a' });
// @ts-expect-error `eq` takes no null.
is<Where<Plain>>({ note: { eq: null } });
// @ts-expect-error The union has no such member.
is<Where<Plain>>({ state: 'lost' });
// @ts-expect-error The enum has no such member.
is<Where<Plain>>({ role: 'owner' });
// @ts-expect-error Nested fields are dotted.
is<Where<Plain>>({ contact: { mail: 'a' } });
// @ts-expect-error The field of the elements has another type.
is<Where<Plain>>({ 'lines.quantity': { has: 'a' } });
// @ts-expect-error Alternatives are checked too.
is<Where<Plain>>({ OR: [{ name: 1 }] });
// @ts-expect-error A date is no filter for a number.
is<Where<Plain>>({ id: new Date() });

is<OrderBy<Plain>>({ note: 'asc', 'contact.visits': 'desc', active: 'asc', role: 'asc' });
// @ts-expect-error An array has no order.
is<OrderBy<Plain>>({ tags: 'asc' });
// @ts-expect-error There is no such direction.
is<OrderBy<Plain>>({ name: 'up' });

export async function results() {
  is<Plain[]>(await plain.find(), await plain.find({ where: { name: 'a' } }));
  is<Page<Plain>>(await plain.findPage({ limit: 1, cursor: null }));
  const [partial] = await plain.find({ select: ['name'] });
  is<[number, string]>([partial.id, partial.name]);
  is<string>((await marked.findByIdOrFail('a', { select: ['score'] })).code);
  await plain.save(partial);
  // @ts-expect-error The field was not selected.
  is(partial.active);
  // @ts-expect-error There is no such field.
  await plain.find({ select: ['typo'] });
  // @ts-expect-error A miss is null.
  is<Plain>(await plain.findById(1));
  // @ts-expect-error A page needs a limit.
  await plain.findPage({});
  const reused: Query<Plain> = { where: { name: 'a' }, limit: 1 };
  is<Plain[]>(await plain.find(reused));
  await plain.explain(reused);
}

export async function writes() {
  await plain.insert({ id: 1, lines: [{ sku: 'a', quantity: 1 }] });
  await marked.insert({ name: 'a' });
  await marked.findOrInsert({ where: { name: 'a' } }, { score: 1 });
  await plain.update('1', { note: UNSET, 'contact.visits': 1 }, { ttl: 5 });
  await marked.update('a', (one) => void (one.score += 1));
  is<number>(await plain.increment(1, 'contact.visits'), await marked.increment('a', 'score', 2));
  is<bigint>(await plain.increment(1, 'big', 2n));
  // @ts-expect-error A required field is missing.
  await marked.insert({ score: 1 });
  // @ts-expect-error The id is a string.
  await marked.delete(1);
  await marked.delete(await marked.findByIdOrFail('a'));
  // @ts-expect-error There may be no entity.
  await marked.delete(await marked.findById('a'));
  // @ts-expect-error A filter is no entity.
  await marked.delete({ where: { id: 'a' } });
  // @ts-expect-error A string cannot be incremented.
  await plain.increment(1, 'name');
  // @ts-expect-error A bulk change needs a filter.
  await plain.deleteMany({});
  is<number>(await store.transaction((tx) => tx.repository(Plain).increment(1, 'level')));
  // @ts-expect-error A transaction runs no queries.
  await store.transaction((tx) => tx.repository(Plain).find());
}

declare class Team {
  id: Identifier<number>;
  name: string;
  players?: Related<Player[]>;
}

declare class Player {
  id: Identifier<number>;
  teamId: number;
  team?: Related<Team>;
  rivalId?: number | null;
  rival?: Related<Team> | null;
}

export async function relations(teams: Repository<Team>, players: Repository<Player>) {
  const team = await teams.findByIdOrFail(1, { include: ['players'] });
  await players.insert({ id: 1, team });
  await players.insert({ id: 1, teamId: 1, rival: null });
  await players.replace({ id: 1, team, rival: await teams.findById(2, { select: ['id'] }) });
  await players.upsert({ id: 1, team });
  await players.findOrInsert({ where: { id: 1 } }, { team });
  await players.update(1, { team, rival: null });
  await players.updateMany({ where: { teamId: 1 } }, { team: { id: 2 } });
  await teams.upsert(team);
  // @ts-expect-error Neither the parent nor its id is given.
  await players.insert({ id: 1 });
  // @ts-expect-error A parent is no id.
  await players.update(1, { team: 1 });
  // @ts-expect-error The parent is required.
  await players.update(1, { team: null });
  // @ts-expect-error No path reaches into a relation.
  await players.update(1, { 'team.name': 'a' });
  // @ts-expect-error No write stores children.
  await teams.update(1, { players: [] });
}

export async function generic<T extends object>(all: Repository<T>, id: IdOf<T>, where: Where<T>) {
  is<T[]>(await all.find({ where }), (await all.findPage({ where, limit: 1 })).items);
  is<T | null>(await all.findById(id), await all.findOne({ where }));
  await all.save(await all.findByIdOrFail(id));
  await all.deleteMany({ where });
}
