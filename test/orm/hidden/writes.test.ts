import fc from 'fast-check';
import { BeforeInsert, BeforeUpdate, Entity, Field, PrimaryKey, Transient, UNSET } from 'keywright';
import { sandbox } from '../../support/store';
import { data, defineUser, expectConcealed, whole } from './users';

const copy = (value) => JSON.parse(JSON.stringify(value));

describe.each([{}, { storage: 'protobuf' }, { validate: () => [] }])('%j', (options) => {
  let User, store, users;
  beforeEach(async () => {
    User = defineUser(options);
    store = await (await sandbox()).open([User]);
    users = store.repository(User);
    await users.insert(data());
  });

  /** Each way to write a change that `edit` makes to an entity. */
  const writers = {
    save: async (edit) => users.save(edit(await users.findById(1))),
    saveSelected: async (edit) =>
      users.save(edit(await users.findById(1, { select: ['team', 'profile', 'cards'] }))),
    function: (edit) => users.update(1, (user) => void edit(user)),
    patch: async (edit) => users.update(1, { ...edit(await users.findById(1)) }),
    upsert: async (edit) => users.upsert(edit(await users.findById(1))),
    replace: async (edit) => users.replace(edit(await users.findById(1))),
    replaceSpread: async (edit) => users.replace({ ...edit(await users.findById(1)) }),
  };

  test('any sequence of writes of what is visible keeps what is hidden', async () => {
    const edits = [
      (user, text) => (user.team = text),
      (user, text) => (user.profile.city = text),
      (user, text) => (user.profile = { ...user.profile, city: text }),
      (user) => user.cards.reverse(),
      (user, text) => user.cards[0] && (user.cards[0].label += text),
      (user) => (user.cards = user.cards.map((card) => ({ ...card })).reverse()),
      (user) => user.cards.shift(),
      (user, text, step) => user.cards.push({ label: `${step}:${text}`, token: `SECRET ${step}` }),
    ];
    const steps = fc.tuple(
      fc.constantFrom(...Object.keys(writers)),
      fc.nat(edits.length - 1),
      fc.string(),
    );
    const property = fc.asyncProperty(
      fc.array(steps, { minLength: 4, maxLength: 8 }),
      async (all) => {
        await users.delete(1);
        await users.insert(data());
        const model = data();
        for (const [step, [writer, at, text]] of all.entries()) {
          edits[at](model, text, step);
          expectConcealed(await writers[writer]((user) => (edits[at](user, text, step), user)));
          expect(await whole(users)).toEqual(model);
        }
      },
    );
    await fc.assert(property, { seed: 18, numRuns: 25 });
  });

  test('a copy through JSON, or a stale entity, leaves the newest values', async () => {
    const stale = await users.findById(1);
    await users.update(1, { hash: 'SECRET new', 'profile.ssn': 'SECRET new' });
    const expected = await whole(users);
    for (const write of [
      () => users.replace(copy(stale)),
      () => users.upsert(copy(stale)),
      () => users.replace(stale),
      () => users.upsert(stale),
      () => users.update(1, stale),
      () => users.save(Object.assign(stale, { profile: copy(stale.profile) })),
    ]) {
      await write();
      expect(await whole(users)).toEqual(expected);
    }
  });

  test('an entity is saved again and again, with hidden values set in between', async () => {
    const user = await users.save(Object.assign(new User(), data(2)));
    user.hash = 'SECRET new';
    user.cards[0].token = 'SECRET new';
    expectConcealed(await users.save(user));
    user.cards.reverse();
    [user.former, user.profile] = [user.profile, undefined];
    await users.save(user);
    await users.save(Object.assign(user, { team: 'b' }));
    const { profile, cards, ...rest } = data(2);
    expect(await whole(users, 2)).toEqual({
      ...rest,
      team: 'b',
      hash: 'SECRET new',
      former: profile,
      cards: [cards[1], { label: 'visa', token: 'SECRET new' }],
    });
  });

  test('a selected value stays on its entity, and one that was only set does not', async () => {
    const user = await users.findById(1, { select: ['hash'] });
    await users.save(Object.assign(user, { hash: 'new', reset: 'set' }));
    await users.save(Object.assign(user, { team: 'b' }));
    expect(user).toEqual({ id: 1, hash: 'new', team: 'b' });
    expect(await whole(users)).toMatchObject({ hash: 'new', reset: 'set', team: 'b' });
  });

  test.each(['save', 'function', 'replace'])(
    'assigning undefined removes one, by %s',
    async (writer) => {
      await writers[writer]((user) => {
        user.reset = user.profile.ssn = user.cards[0].token = undefined;
        return user;
      });
      const cards = [{ label: 'visa' }, data().cards[1]];
      expect(await whole(users)).toEqual({
        ...data(),
        reset: undefined,
        profile: { city: 'Graz' },
        cards,
      });
    },
  );

  test('UNSET removes one', async () => {
    await users.update(1, { reset: UNSET, 'profile.ssn': UNSET });
    expect(await whole(users)).toEqual({ ...data(), reset: undefined, profile: { city: 'Graz' } });
  });

  test('a write that could lose one is refused', async () => {
    const relabel = (user) => {
      user.cards = user.cards.map(({ label }) => ({ label: `${label}!` }));
      return user;
    };
    for (const write of Object.values(writers))
      await expect(write(relabel)).rejects.toThrow('would be lost');
    const instance = Object.assign(new User(), { id: 1, name: 'u1' });
    await expect(users.replace(instance)).rejects.toThrow('user.pin is hidden');
    await expect(users.replace({ id: 2, name: 'u2' })).rejects.toThrow('user.hash is required');
    expect(await whole(users)).toEqual(data());

    await users.update(1, { cards: data().cards.map(({ token }) => ({ label: 'same', token })) });
    await expect(users.update(1, { cards: [{ label: 'same' }] })).rejects.toThrow('would be lost');
  });

  test('a transaction that is rolled back gives the entity its value back', async () => {
    const user = await users.findById(1);
    user.hash = 'new';
    const rolledBack = store.transaction(async () => {
      await users.save(user);
      throw new Error('No');
    });
    await expect(rolledBack).rejects.toThrow('No');
    expect(user.hash).toBe('new');
    await users.save(user);
    expect(await whole(users)).toEqual({ ...data(), hash: 'new' });
  });
});

test('hooks see and set hidden fields, which save does not write back', async () => {
  const seen: string[] = [];
  @Entity('user')
  class User {
    @PrimaryKey id: number;
    @Field name: string = '';
    @Field({ hidden: true }) hash?: string;
    @Field({ hidden: true, optional: true }) reset?: string;
    @Transient password?: string;
    @BeforeInsert @BeforeUpdate hashPassword() {
      seen.push(this.hash);
      if (!this.password) return;
      this.hash = `SECRET ${this.password}`;
      this.password = this.reset = undefined;
    }
  }
  const users = (await (await sandbox()).open([User])).repository(User);
  const user = await users.save(Object.assign(new User(), { id: 1, password: 'a' }));
  await users.save(Object.assign(user, { reset: 'SECRET' }));
  await users.save(Object.assign(user, { password: 'b' }));
  await users.save(Object.assign(user, { name: 'n' }));
  await users.replace({ id: 1, name: 'm' });
  expectConcealed({ ...user });
  expect(seen).toEqual([undefined, 'SECRET a', 'SECRET a', 'SECRET b', 'SECRET b']);
  expect(await users.findById(1, { select: ['hash', 'reset'] })).toEqual({
    id: 1,
    hash: 'SECRET b',
  });
});
