import { Entity, Field, ManyToOne, PrimaryKey, Version } from 'keywright';
import { keywright } from '../../cli/run';
import { standaloneUrl } from '../../support/servers';
import { sandbox } from '../../support/store';
import { take } from '../events/reading';
import { data, defineUser, expectConcealed, whole } from './users';

function account(hidden?: boolean) {
  @Entity('account', { events: { values: true } })
  class Account {
    @PrimaryKey id: number;
    @Field({ hidden }) hash?: string;
  }
  return Account;
}

test('a stored field is hidden, in format 2, until a class says otherwise', async () => {
  const { open, client, prefix } = await sandbox();
  const stored = async () => {
    const { format, schema } = JSON.parse(await client.get(`${prefix}:{account}:meta:schema`));
    return [format, !!schema.fields[1].hidden];
  };
  const repository = async (hidden?) => {
    const Account = account(hidden);
    return (await open([Account])).repository(Account);
  };
  const old = await repository();
  await old.insert({ id: 1, hash: 'SECRET 1' });
  expect(await stored()).toEqual([1, false]);

  const hiding = await repository(true);
  await old.insert({ id: 2, hash: 'SECRET 2' });
  expect(await (await repository()).findById(2)).toEqual({ id: 2, hash: 'SECRET 2' });
  expect(await stored()).toEqual([2, true]);
  expectConcealed(await take(await hiding.events({ from: 'start' }), 2));
  expect(
    JSON.stringify(await client.xrange(`${prefix}:{account}:meta:events`, '-', '+')),
  ).not.toContain('SECRET 2');

  const showing = await repository(false);
  expect(await stored()).toEqual([2, false]);
  // While both classes run, the field stays hidden, and they do not keep replacing the schema.
  for (const one of [hiding, showing, hiding, showing]) await one.update(1, { hash: 'x' });
  expect(await stored()).toEqual([2, true]);
});

test('the command line shows none unless it is selected, and a dump holds them', async () => {
  const User = defineUser();
  const [source, target] = [await sandbox(), await sandbox()];
  await (await source.open([User])).repository(User).insert(data());
  const run = async ({ prefix }, line, input = '') => {
    const env = { REDIS_URL: standaloneUrl(), KEYWRIGHT_PREFIX: prefix };
    return (await keywright(line.split(' '), { env, input })).stdout;
  };
  await run(target, 'restore -', await run(source, 'dump'));
  for (const line of ['get user 1', 'find user --json', 'find user --select profile']) {
    const printed = await run(target, line);
    expect(printed).toContain('Graz');
    expectConcealed(printed);
  }
  const selected = await run(target, 'find user --json --select hash,cards.token,profile');
  expect(JSON.parse(selected)).toEqual({
    id: 1,
    hash: 'SECRET hash',
    profile: { city: 'Graz' },
    cards: data().cards,
  });
  expect(await whole((await target.open([User])).repository(User))).toEqual(data());
});

test('a conversion keeps them', async () => {
  const { open } = await sandbox();
  const [Before, After] = [defineUser(), defineUser({ storage: 'protobuf' })];
  await (await open([Before])).repository(Before).insert(data());
  const store = await open([After], { migrating: true });
  await store.migrate();
  expect(await whole(store.repository(After))).toEqual(data());
  expectConcealed(await store.repository(After).findById(1));
});

test('a field that could not stay hidden is refused', async () => {
  @Entity('node')
  class Node {
    #key = '';
    @PrimaryKey id: number;
    @Version @Field({ hidden: true }) version: number;
    @Field({ hidden: true }) parentId: number;
    @ManyToOne(() => Node, { by: 'parentId' }) parent?: any;
    @Field({ type: String, hidden: true })
    get key() {
      return this.#key;
    }
    set key(key) {
      this.#key = key;
    }
  }
  await expect((await sandbox()).open([Node])).rejects.toMatchObject({
    problems: [
      expect.stringContaining('node.version is a @Version'),
      expect.stringContaining('node.key is or holds a hidden field'),
      expect.stringContaining('parentId, which is hidden'),
    ],
  });
});
