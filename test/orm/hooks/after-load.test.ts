import { AfterLoad, BeforeInsert, BeforeUpdate, Entity, Field, PrimaryKey } from 'keywright';
import { ManyToOne, OneToMany } from 'keywright';
import { MODES, openIn } from '../../schema/mapping/modes';

describe.each(MODES.flatMap((one) => [false, true].map((seals) => [...one, seals] as const)))(
  '%s, %s, with before-hooks: %s',
  (storage, mode, seals) => {
    @Entity('shop', { storage })
    class Shop {
      @PrimaryKey({ type: Number, tag: 1 }) id;
      @OneToMany(() => Item, { by: 'shopId' }) items;
    }

    @Entity('item', { storage })
    class Item {
      @PrimaryKey({ type: Number, tag: 1 }) id;
      @Field({ type: Number, tag: 2 }) price;
      @Field({ type: String, tag: 3 }) secret;
      @Field({ type: String, optional: true, tag: 4 }) label;
      @Field({ type: String, optional: true, tag: 5 }) note;
      @Field({ type: Number, tag: 6 }) shopId = 1;
      @ManyToOne(() => Shop, { by: 'shopId' }) shop;
      @AfterLoad show() {
        this.price /= 100;
        this.label = `${this.label ?? 'none'}!`;
        if (seals) this.secret = this.secret.slice(1);
      }
      seal() {
        this.secret = `~${this.secret}`;
      }
    }
    for (const hook of seals ? [BeforeInsert, BeforeUpdate] : []) {
      (hook as any)(Item.prototype, 'seal');
    }

    let shops, items;
    beforeEach(async () => {
      [shops, items] = await openIn(mode, [Shop, Item]);
      await shops.insert({ id: 1 });
      await items.insert({ id: 1, price: 10000, secret: 's' });
    });
    const write = (method, item) =>
      method === 'update' ? items.update(1, item) : items[method](item);
    const unchanged = { price: 100, secret: 's', label: 'none!' };

    test.each(['save', 'upsert', 'replace', 'update'])(
      "%s stores only the caller's changes",
      async (method) => {
        await write(method, Object.assign(await items.findById(1), { note: 'n' }));
        expect(await items.findById(1)).toMatchObject({ ...unchanged, note: 'n' });
        await write(method, Object.assign(await items.findById(1), { price: 500 }));
        expect(await items.findById(1)).toMatchObject({ ...unchanged, price: 5 });
      },
    );

    test.each(['insert', 'upsert', 'replace'])(
      '%s copies a record as it is stored',
      async (method) => {
        await write(method, Object.assign(await items.findById(1), { id: 2 }));
        expect(await items.findById(2)).toMatchObject(unchanged);
      },
    );

    test.each(['upsert', 'update'])('%s leaves a field that select left out', async (method) => {
      await write('save', Object.assign(await items.findById(1), { label: 'l' }));
      await write(method, await items.findById(1, { select: ['price', 'secret'] }));
      expect(await items.findById(1)).toMatchObject({ ...unchanged, label: 'l!' });
    });

    test('an entity of another store is copied as it is stored', async () => {
      const [otherShops, others] = await openIn(mode, [Shop, Item]);
      await otherShops.insert({ id: 1 });
      await others.replace(await items.findById(1));
      expect(await others.findById(1)).toMatchObject(unchanged);
    });

    test('an included child that only AfterLoad has changed is not edited', async () => {
      const shop = await shops.save(await shops.findById(1, { include: ['items'] }));
      expect(shop.items).toMatchObject([unchanged]);
    });
  },
);
