import { Entity, Field, PrimaryKey } from 'keywright';
import { sandbox } from '../../support/store';
import { FORMATS, collect, defineUser, expectClean, ids, refused, shop } from '../../support/shop';

const KEPT = {
  tags: [['a|b', 'c,d'], [], [''], undefined],
  note: [null, '', 'null', undefined, '\\N', 'a\0b', '😀'],
  active: [false],
  stock: [0],
  score: [-0, 0.1, -Infinity],
  big: [9007199254740995n],
  born: [new Date('1969-07-20T20:17:40.123Z'), new Date('2024-03-31T02:30:00+08:00')],
  bytes: [Buffer.from([0xc3, 0x28, 0xfe]), Buffer.alloc(0)],
  extra: [{ a: [1, null, { b: '' }] }, 'null', 0],
};
const REFUSED = {
  big: [2n ** 64n, 1],
  born: [new Date(NaN), '2024-01-01'],
  note: ['\ud800', 1],
  score: ['42', NaN],
  stock: [1.5, -1, 1001],
};
const IDS = ['eu:west:7', 'eu%3Awest%3A7', 'a}b{c', 'a b', '50%', '*', '__proto__', '李', 'a\0\n'];
const cases = (table) =>
  Object.entries<any>(table).flatMap(([field, values]) => values.map((value) => [field, value]));

describe.each(FORMATS)('%s', (_, options) => {
  test('what loads equals what was saved, on every write and read path', async () => {
    const { users, others, store, User } = await shop(options);
    for (const [id, [field, value]] of cases(KEPT).entries()) {
      const email = `u${id}`;
      await users.insert({ id, email, [field]: value });
      await users.insert({ id: id + 100 });
      const loaded = [
        await users.update(id + 100, { [field]: value }),
        await others.findById(id + 100),
        await others.findById(id),
        await others.findById(id, { select: [field] }),
        await others.findOne({ where: { email } }),
        await store.transaction((tx) => tx.repository(User).findById(id)),
        ...(await collect(others.iterate({ where: { id: { gte: id, lte: id } } }))),
      ];
      expect([field, loaded.map((user) => user[field])]).toEqual([field, Array(7).fill(value)]);
    }
  });

  test('a value that cannot be kept is refused, by name', async () => {
    const { users } = await shop(options);
    await users.insert({ id: 1 });
    for (const [field, value] of cases(REFUSED)) {
      const named = { field, message: expect.stringContaining(`user.${field}`) };
      await refused(users.insert({ id: 2, [field]: value }), 'ValidationError', named);
      await refused(users.update(1, { [field]: value }), 'ValidationError', named);
    }
    expect(await users.find()).toEqual([{ id: 1, country: 'CN', score: 0 }]);
  });

  test('filters take text literally', async () => {
    const { users } = await shop(options);
    await users.insertMany([null, '', 'null', undefined, '*'].map((note, id) => ({ id, note })));
    const found = async (note) => ids(await users.find({ where: { note } }));
    expect(await Promise.all(['', 'null', '*', null, { startsWith: '*' }].map(found))).toEqual([
      [1],
      [2],
      [4],
      [0, 3],
      [4],
    ]);
  });

  test('any text is an id or a unique value, in the slot of its entity', async () => {
    const { users, store, keys, prefix } = await shop(options, {
      idType: String,
      topology: 'cluster',
    });
    await users.insertMany(IDS.map((id) => ({ id, email: id })));
    expect(ids(await users.findByIds(IDS))).toEqual(IDS);
    for (const id of IDS) expect((await users.findOne({ where: { email: id } })).id).toBe(id);
    expect(ids(await users.find()).sort()).toEqual(IDS.toSorted());
    const own = (await keys()).filter((key) => key.includes('{user}'));
    for (const key of own) expect(key).toMatch(new RegExp(`^${prefix}:\\{user\\}:[^{}*\\s\\0]+$`));
    await expectClean(store, IDS.length);
  });

  test('order and orderline never overlap', async () => {
    const classes = ['order', 'orderline'].map((name) => defineUser(options, Number, name));
    const store = await (await sandbox()).open(classes);
    const [orders, lines] = classes.map((one) => store.repository(one));
    await Promise.all([orders, lines].map((one) => one.insert({ id: 1, email: 'a' })));
    expect([await orders.deleteAll(), await lines.count()]).toEqual([1, 1]);
    expect(await lines.findOne({ where: { email: 'a' } })).toMatchObject({ id: 1 });
  });

  test('a subclass has its own fields and those of its base only', async () => {
    class Vehicle {
      @PrimaryKey({ tag: 1 }) id: number;
    }
    @Entity('car', options)
    class Car extends Vehicle {
      @Field({ tag: 2 }) wheels: number;
    }
    @Entity('boat', options)
    class Boat extends Vehicle {
      @Field({ tag: 2 }) sail: string;
    }
    const store = await (await sandbox()).open([Car, Boat]);
    expect(await store.repository(Car).insert({ id: 1, wheels: 4 })).toEqual({ id: 1, wheels: 4 });
    const boats = store.repository(Boat);
    await refused(boats.insert({ id: 1, sail: 'a', wheels: 4 } as any), 'ValidationError');
    expect(await boats.insert({ id: 1, sail: 'a' })).toEqual({ id: 1, sail: 'a' });
  });

  test('a newer field survives every write of an older class', async () => {
    @Entity('item', options)
    class Older {
      @PrimaryKey({ tag: 1 }) id: number;
      @Field({ tag: 2 }) count: number;
    }
    @Entity('item', options)
    class Newer extends Older {
      @Field({ tag: 3, optional: true }) color?: string;
    }
    const box = await sandbox();
    const older = (await box.open([Older])).repository(Older);
    const newer = (await box.open([Newer])).repository(Newer);
    await newer.insert({ id: 1, count: 0, color: 'red' });
    await older.replace({ id: 1, count: 1 });
    await older.update(1, { count: 2 });
    await older.update(1, (item) => void item.count++);
    await older.save(Object.assign(await older.findById(1), { count: 4 }));
    await older.increment(1, 'count');
    expect(await older.findById(1)).toEqual({ id: 1, count: 5 });
    expect(await newer.findById(1)).toEqual({ id: 1, count: 5, color: 'red' });
  });
});

test('a protobuf number that is reused for another field is refused', async () => {
  class Base {
    @PrimaryKey({ tag: 1 }) id: number;
  }
  @Entity('item', { storage: 'protobuf' })
  class Before extends Base {
    @Field({ tag: 2, optional: true }) color?: string;
  }
  @Entity('item', { storage: 'protobuf' })
  class After extends Base {
    @Field({ tag: 2, optional: true }) shape?: string;
  }
  const box = await sandbox();
  await box.open([Before]);
  await refused(box.open([After]), 'SchemaError');
});
