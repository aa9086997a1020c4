import { AfterLoad, BeforeInsert, BeforeUpdate, Entity, Field, Index } from 'keywright';
import { PrimaryKey, Transient, Version } from 'keywright';
import { MODES, openIn } from '../../schema/mapping/modes';

describe.each(MODES)('%s, %s', (storage, mode) => {
  let hashed: number;
  let clears: boolean;

  class Key {
    @Field({ type: String, tag: 1 }) hash = '';
    @Transient secret;
  }

  @Entity('user', { storage })
  class User {
    @PrimaryKey({ type: Number, tag: 1 }) id;
    @Index() @Field({ type: String, tag: 2 }) name = 'a';
    @Field({ type: String, tag: 3 }) hash;
    @Field({ type: () => Key, tag: 4 }) key = new Key();
    @Field({ type: [() => Key], tag: 5 }) keys: Key[] = [];
    @Field({ type: 'int', tag: 6 }) edits = 0;
    @Transient password;
    @Transient suffixes: string[] = [];
    @Transient loadedAt;
    @AfterLoad mark() {
      this.loadedAt = Math.random();
    }
    @BeforeInsert @BeforeUpdate digest(previous) {
      if (previous) this.edits++;
      if (this.password) this.hash = `${++hashed}#${this.password}`;
      if (clears) this.password = undefined;
      for (const key of [this.key, ...this.keys]) if (key.secret) key.hash = `#${key.secret}`;
      this.name += this.suffixes.join('');
    }
  }

  let users;
  beforeEach(async () => {
    [hashed, clears] = [0, false];
    [users] = await openIn(mode, [User]);
    await users.insert({ id: 1, password: 'old', keys: [{ hash: 'x' }, { hash: 'y' }] });
  });
  const edit = async (change, options?) => {
    const user = await users.findById(1, options);
    change(user);
    return users.save(user);
  };

  test.each<[string, () => Promise<unknown>]>([
    ['save', () => edit((user) => (user.password = 'new'))],
    ['save after select', () => edit((user) => (user.password = 'new'), { select: ['name'] })],
    ['a function', () => users.update(1, (user) => void (user.password = 'new'))],
    ['a patch', () => users.update(1, { password: 'new' })],
    ['upsert', () => users.upsert({ id: 1, password: 'new' })],
    ['replace', () => users.replace({ id: 1, password: 'new' })],
    ['updateMany', () => users.updateMany({ where: { name: 'a' } }, { password: 'new' })],
  ])('%s stores the hash of a transient password', async (_, write) => {
    await write();
    expect((await users.findById(1)).hash).toBe('2#new');
  });

  test('nested transients, and those changed in place, reach the hook', async () => {
    await edit((user) => (user.key.secret = 'a'));
    await users.update(1, (user) => void (user.keys[1].secret = 'b'));
    await edit((user) => user.suffixes.push('!'));
    expect(await users.findById(1)).toMatchObject({
      name: 'a!',
      key: { hash: '#a' },
      keys: [{ hash: 'x' }, { hash: '#b' }],
    });
    expect((await users.update(1, { 'key.secret': 'c' })).key.hash).toBe('#c');
    expect((await users.insert({ id: 2, hash: '', key: { secret: 'd' } })).key.hash).toBe('#d');
  });

  test('a transient in an array that someone else has changed is a conflict', async () => {
    const user = await users.findById(1);
    await users.update(1, (other) => void other.keys.reverse());
    user.keys[0].secret = 'a';
    await expect(users.save(user)).rejects.toMatchObject({ name: 'ConflictError', field: 'keys' });
  });

  test('no change runs no hook, and a second save hashes nothing', async () => {
    await edit(() => {});
    await users.update(1, () => {});
    const user = await edit((one) => (one.password = 'new'));
    await users.save(user);
    const made = await users.save(Object.assign(new User(), { id: 2, password: 'p' }));
    await users.save(made);
    expect(await users.findByIds([1, 2])).toMatchObject([
      { hash: '2#new', edits: 1 },
      { hash: '3#p', edits: 0 },
    ]);
  });

  test('a password that the hook clears is used once, also if the transaction runs again', async () => {
    clears = true;
    const user = Object.assign(await users.findById(1), { password: 'new' });
    const stop = users.store.transaction(async (tx) => {
      await tx.repository(User).save(user);
      throw new Error('stop');
    });
    await expect(stop).rejects.toThrow('stop');
    expect(user).toMatchObject({ password: 'new', hash: '1#old' });
    await users.save(user);
    await users.save(Object.assign(user, { name: 'b' }));
    expect([user.password, (await users.findById(1)).hash]).toEqual([undefined, '3#new']);
  });

  test("a password left from an earlier save does not undo someone else's", async () => {
    const user = await edit((one) => (one.password = 'mine'));
    await users.update(1, { password: 'theirs' });
    await expect(users.save(Object.assign(user, { name: 'b' }))).rejects.toMatchObject({
      name: 'ConflictError',
    });
    expect((await users.findById(1)).hash).toBe('3#theirs');
  });

  test.each([undefined, () => []])(
    'a transient setter sets stored fields in every write',
    async (validate) => {
      class Pin {
        @Field({ type: String, tag: 1 }) hash;
        @Transient set digits(digits) {
          this.hash = `#${digits}`;
        }
      }
      @Entity('login', { storage, validate })
      class Login {
        @PrimaryKey({ type: Number, tag: 1 }) id;
        @Field({ type: String, tag: 2 }) salt = 's';
        @Field({ type: String, tag: 3 }) hash;
        @Field({ type: () => Pin, optional: true, tag: 4 }) pin;
        @Transient set password(password) {
          this.hash = `${this.salt}#${password}`;
        }
      }
      const [logins] = await openIn(mode, [Login]);
      const writes: [() => Promise<unknown>, object][] = [
        [() => logins.insert({ id: 1, password: 'a', salt: 't' }), { hash: 't#a' }],
        [() => logins.update(1, { password: 'b' }), { hash: 't#b' }],
        [() => logins.upsert({ id: 1, password: 'c' }), { hash: 't#c' }],
        [
          () => logins.updateMany({ where: { id: 1 } }, { password: 'd', salt: 'u' }),
          { hash: 'u#d' },
        ],
        [() => logins.replace({ id: 1, password: 'e' }), { hash: 's#e' }],
        [() => logins.update(1, { pin: { digits: 1 } }), { hash: 's#e', pin: { hash: '#1' } }],
        [() => logins.update(1, { 'pin.digits': 2 }), { pin: { hash: '#2' } }],
        [() => logins.upsert({ id: 1, 'pin.digits': 3 }), { pin: { hash: '#3' } }],
      ];
      for (const [write, stored] of writes) {
        await write();
        expect(await logins.findById(1)).toMatchObject(stored);
      }
      expect((await logins.upsert({ id: 2, password: 'f' })).hash).toBe('s#f');
      await expect(logins.update(2, { 'pin.digits': 1 })).rejects.toMatchObject({ field: 'pin' });
    },
  );

  test('what AfterLoad does to a stored field is no edit, and a hook can undo it', async () => {
    @Entity('note', { storage })
    class Note {
      @PrimaryKey({ type: Number, tag: 1 }) id;
      @Field({ type: String, tag: 2 }) title;
      @Field({ type: String, tag: 3 }) sealed;
      @Field({ type: 'int', tag: 4 }) stars = 0;
      @Version({ tag: 5 }) version;
      @Transient selected;
      @AfterLoad open() {
        this.title = `${this.title ?? 'untitled'}!`;
        this.sealed &&= this.sealed.slice(1);
      }
      @BeforeInsert @BeforeUpdate seal() {
        if (sealing) this.sealed = `~${this.sealed}`;
      }
    }
    let sealing = true;
    const [notes] = await openIn(mode, [Note]);
    const note = await notes.insert({ id: 1, title: 't', sealed: 's' });
    await notes.save(note);
    await notes.update(1, () => {});
    await notes.save(Object.assign(note, { selected: true }));
    expect(await notes.findById(1)).toMatchObject({ title: 't!', sealed: 's', version: 1 });
    await notes.save(Object.assign(note, { stars: 1 }));
    await notes.save(Object.assign(note, { stars: 2 }));
    await notes.update(1, (one) => void one.stars++);
    sealing = false;
    await notes.save(Object.assign(await notes.findById(1, { select: ['stars'] }), { stars: 9 }));
    expect(await notes.findById(1)).toMatchObject({ title: 't!', sealed: 's', stars: 9 });
  });
});
