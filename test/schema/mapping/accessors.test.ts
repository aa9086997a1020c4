import fc from 'fast-check';
import { BeforeUpdate, Entity, Field, Index, PrimaryKey } from 'keywright';
import { MODES, openIn, refusal } from './modes';
import { open } from './setup';

const THEN = new Date(1000);

class Step {
  @Field({ type: Date, optional: true, tag: 11 }) statusAt;
  @Field({ type: [String], tag: 12 }) history: string[] = [];
  #status = 'new';
  @Field({ type: String, tag: 13 })
  get status() {
    return this.#status;
  }
  set status(value) {
    this.#status = value.trim();
    this.statusAt = this.changedAt = new Date();
    this.history?.push(value);
  }
  @Field({ type: Date, optional: true, tag: 14 }) changedAt;
}

test('any values load as they were stored, whatever a setter does to other fields', () => {
  @Entity('step')
  class Stored extends Step {
    @PrimaryKey({ type: Number }) id;
  }
  const mapper = open(Stored);
  const date = fc.date({ noInvalidDate: true });
  const fields = { status: fc.string(), history: fc.array(fc.string()) };
  const step = fc.record(
    { ...fields, statusAt: date, changedAt: date },
    { requiredKeys: ['status', 'history'] },
  );
  fc.assert(
    fc.property(step, (data) => {
      const row = mapper.create({ id: 1, ...data });
      const loaded = mapper.hydrate(row);
      expect({ ...loaded, status: loaded.status }).toEqual({
        id: 1,
        ...data,
        status: data.status.trim(),
      });
      expect(mapper.capture(loaded, row)).toEqual(row);
    }),
    { seed: 3 },
  );
});

describe.each(MODES)('%s, %s', (storage, mode) => {
  @Entity('order', { storage })
  @Index('status')
  class Order extends Step {
    @PrimaryKey({ type: Number, tag: 1 }) id;
    @Field({ type: String, tag: 2 }) note = '';
    @Field({ type: [() => Step], tag: 3 }) steps: Step[] = [];
    @BeforeUpdate close() {
      if (this.note === 'close') this.status = 'closed';
    }
  }
  const step = { status: 'paid', statusAt: THEN, history: ['paid'] };

  test('a setter that sets other fields leaves them as stored on a load', async () => {
    const [orders] = await openIn(mode, [Order]);
    await orders.insert({ id: 1, ...step, steps: [step] });
    await orders.save(Object.assign(await orders.findById(1), { note: 'a' }));
    await orders.update(1, (order) => void (order.note = 'b'));
    await orders.update(1, { note: 'c' });
    for (const select of [['status'], ['note']]) {
      await orders.save(Object.assign(await orders.findById(1, { select }), { note: select[0] }));
    }
    const order = await orders.findById(1);
    expect(order).toMatchObject({ ...step, note: 'note', steps: [step] });
    expect([order.changedAt, order.steps[0].changedAt]).toEqual([undefined, undefined]);
  });

  test('an assignment by the caller or a hook takes effect once', async () => {
    const [orders] = await openIn(mode, [Order]);
    const order = await orders.insert({ id: 1, ...step });
    await orders.save(Object.assign(order, { status: 'sent' }));
    await orders.save(Object.assign(order, { note: 'close' }));
    const stored = await orders.findById(1);
    expect(stored.history).toEqual(['paid', 'sent', 'closed']);
    expect(stored.statusAt.getTime()).toBeGreaterThan(THEN.getTime());
    expect({ ...order, status: order.status }).toEqual({ ...stored, status: 'closed' });
  });

  test('plain data and patches are stored as an idempotent setter leaves them', async () => {
    const [orders] = await openIn(mode, [Order]);
    const count = (status) => orders.count({ where: { status } });
    await orders.insert({ id: 1, status: ' a ' });
    expect(await count('a')).toBe(1);
    await orders.update(1, { status: ' b ' });
    await orders.upsert({ id: 2, status: ' b' });
    expect(await count('b')).toBe(2);
  });

  test('a setter that would transform again is refused before anything is stored', async () => {
    @Entity('price', { storage })
    class Price {
      @PrimaryKey({ type: Number, tag: 1 }) id;
      #cents;
      @Field({ type: Number, optional: true, tag: 2 })
      get cents() {
        return this.#cents;
      }
      set cents(euros) {
        this.#cents = euros * 100;
      }
    }
    const [prices] = await openIn(mode, [Price]);
    await prices.insert({ id: 1 });
    for (const write of [
      () => prices.insert({ id: 2, cents: 5 }),
      () => prices.save(Object.assign(new Price(), { id: 2, cents: 5 })),
      () => prices.upsert({ id: 1, cents: 5 }),
      () => prices.update(1, { cents: 5 }),
      () => prices.update(1, (price) => void (price.cents = 5)),
      () => prices.increment(1, 'cents'),
    ]) {
      await expect(write()).rejects.toMatchObject(refusal('price.cents has an accessor'));
    }
    expect((await prices.find()).map(({ id, cents }) => [id, cents])).toEqual([[1, undefined]]);
  });
});
