import { BeforeInsert, BeforeUpdate, Entity, Field, PrimaryKey, UNSET, Version } from 'keywright';
import { MODES, openIn, refusal } from '../../schema/mapping/modes';
import { define } from '../../schema/define';

describe.each(MODES)('%s, %s', (storage, mode) => {
  class Address {
    @Field({ type: String, tag: 1 }) city;
    @Field({ type: String, optional: true, tag: 2 }) zip;
  }
  @Entity('user', { storage })
  class User {
    @PrimaryKey({ type: Number, tag: 1 }) id;
    @Field({ type: String, tag: 2 }) email;
    @Field({ type: 'int', tag: 3 }) score = 0;
    @Field({ type: String, optional: true, tag: 4 }) colour: any = 'red';
    @Field({ type: () => Address, optional: true, tag: 5 }) address;
    @Version({ tag: 6 }) version;
  }
  async function setUp() {
    const [users] = await openIn(mode, [User]);
    await users.upsert({ id: 1, email: 'a', score: 40, address: { city: 'c' } });
    return users;
  }

  test('upsert changes the given fields, and replace all of them', async () => {
    const users = await setUp();
    expect(await users.upsert({ id: 1, email: 'b', score: undefined })).toMatchObject({
      email: 'b',
      score: 40,
    });
    await users.upsert({ id: 1, colour: UNSET, 'address.zip': 'z', version: 77 });
    expect(await users.findById(1)).toEqual({
      id: 1,
      email: 'b',
      score: 40,
      address: { city: 'c', zip: 'z' },
      version: 3,
    });
    await users.replace({ id: 1, email: 'c' });
    const replaced = { id: 1, email: 'c', score: 0, colour: 'red', version: 4 };
    expect(await users.findById(1)).toEqual(replaced);
  });

  test('an upsert that inserts needs the required fields', async () => {
    const users = await setUp();
    await expect(users.upsert({ id: 2, score: 1 })).rejects.toMatchObject({ field: 'email' });
    await expect(users.upsert({ id: 2, email: 'b', 'address.zip': 'z' })).rejects.toMatchObject({
      field: 'address.city',
    });
    const user = await users.upsert({ id: 2, email: 'b', colour: UNSET });
    expect(user).toEqual({ id: 2, email: 'b', score: 0, version: 1 });
  });

  test('a loaded entity gives what it holds and what it lost', async () => {
    const users = await setUp();
    const user = await users.findById(1, { select: ['email', 'colour'] });
    await users.upsert(Object.assign(user, { email: 'b', colour: undefined }));
    const { email, score, colour } = await users.findById(1);
    expect([email, score, colour]).toEqual(['b', 40, undefined]);
  });

  test("a new instance's default never overwrites a stored value", async () => {
    const users = await setUp();
    const user = Object.assign(new User(), { id: 1, email: 'b' });
    const ambiguous = refusal('user.score may hold only the default');
    await expect(users.upsert(user)).rejects.toMatchObject(ambiguous);
    await expect(users.update(1, user)).rejects.toMatchObject(ambiguous);
    expect((await users.findById(1)).score).toBe(40);
    expect((await users.upsert(Object.assign(user, { score: 5 }))).score).toBe(5);
  });

  test.each([
    ['upsert', 40],
    ['replace', 0],
  ])('%s twice is an update where a hook makes the id', async (method, views) => {
    @Entity('page', { storage })
    class Page {
      @PrimaryKey({ type: String, tag: 1 }) id;
      @Field({ type: String, tag: 2 }) title;
      @Field({ type: String, tag: 3 }) path;
      @Field({ type: 'int', tag: 4 }) views = 0;
      @BeforeInsert name() {
        this.id = this.title.toLowerCase();
        this.path = `/${this.id}`;
      }
    }
    const [pages] = await openIn(mode, [Page]);
    await pages[method]({ title: 'Home', views: 40 });
    await pages[method]({ title: 'HOME' });
    expect(await pages.find()).toEqual([{ id: 'home', title: 'HOME', path: '/home', views }]);
  });

  test.each([
    ['upsert', false],
    ['upsert', true],
    ['replace', false],
    ['replace', true],
  ])('%s keeps what the id hook normalised (update hook: %s)', async (method, hasUpdateHook) => {
    @Entity('member', { storage })
    class Member {
      #name = '';
      @PrimaryKey({ type: String, tag: 1 }) id;
      @Field({ type: String, tag: 2 }) email;
      @Field({ type: () => Address, tag: 3 }) address;
      @Field({ type: String, tag: 4 }) status;
      @Field({ type: String, tag: 5 }) path = '';
      @Field({ type: String, tag: 6 }) get name() {
        return this.#name;
      }
      set name(name) {
        this.#name = name;
      }
      @BeforeInsert identify() {
        this.email = this.email.toLowerCase();
        this.name = this.name.trim();
        this.address.city = this.address.city.toUpperCase();
        this.id = `${this.email}-${this.name}-${this.address.city}`;
        this.status = 'new';
        this.path = `/${this.email}`;
      }
      mark(previous) {
        if (this.email !== previous.email) this.status = 'unconfirmed';
      }
    }
    if (hasUpdateHook) (BeforeUpdate as any)(Member.prototype, 'mark');
    const [members] = await openIn(mode, [Member]);
    const data = { email: 'A', name: ' n ', status: 'active' };
    await members[method]({ ...data, address: { city: 'c', zip: '1' } });
    await members[method]({ ...data, address: { city: 'c', zip: '2' } });
    const address = { city: 'C', zip: '2' };
    expect(await members.find()).toMatchObject([
      { id: 'a-n-C', email: 'a', name: 'n', address, status: 'active', path: '/a' },
    ]);
  });

  test.each([
    [900, 600, 900],
    [900, 5000, 5000],
    [900, null, null],
    [undefined, 600, 600],
  ])(
    "upsert under an entity's ttl of %s turns a deadline of %s into %s",
    async (ttl, set, left) => {
      for (const validate of [undefined, () => []]) {
        const [things] = await openIn(mode, [define({}, { storage, ttl, validate })]);
        const seconds = async () => {
          const exact = await things.ttl(1);
          return exact && Math.round(exact / 100) * 100;
        };
        await things.upsert({ id: 1 });
        expect(await seconds()).toBe(ttl ?? null);
        await things.upsert({ id: 1 }, { ttl: set });
        await things.upsert({ id: 1 });
        expect(await seconds()).toBe(left);
      }
    },
  );
});
