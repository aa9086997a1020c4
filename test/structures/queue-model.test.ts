import fc from 'fast-check';
import { topologies } from '../support/servers';
import { openStore } from './setup';

const LIMIT = 3;
const OPERATIONS = [
  ...[
    'push',
    'push',
    'push',
    'take',
    'take',
    'take',
    'take',
    'take',
    'take',
    'ack',
    'ackInTransaction',
  ],
  ...['release', 'release', 'delay', 'delay', 'timeOut', 'timeOut', 'endDelay', 'endDelay'],
  ...['renew', 'redrive', 'remove', 'delete'],
];
const steps = fc.array(fc.tuple(fc.constantFrom(...OPERATIONS), fc.nat(5)), {
  minLength: 40,
  maxLength: 80,
});

/** A queue as plain arrays. `out` holds what is taken or delayed; `dueAt` is set once its time is up. */
class Model {
  ready = [];
  out = [];
  dead = [];

  /** Takes an entry out of `out`, and says whether it was held there. */
  end(entry) {
    const held = this.out.includes(entry);
    this.out = this.out.filter((other) => other !== entry);
    return held;
  }

  fail({ value, count }, delayed = false) {
    if (count >= LIMIT) this.dead.push({ value, count });
    else if (delayed) this.out.push({ value, count, delayed });
    else this.ready.unshift({ value, count });
  }

  take() {
    for (const due of this.out.filter(({ dueAt }) => dueAt).sort((a, b) => b.dueAt - a.dueAt)) {
      this.end(due);
      this.fail(due);
    }
    const next = this.ready.shift();
    if (next) this.out.push({ value: next.value, count: next.count + 1 });
    return next && this.out.at(-1);
  }
}

test.each(topologies)('any sequence of calls agrees with a model on %s', async (topology) => {
  const { store, open, client, keys } = await openStore(topology);
  const stores = [store, await open([])];
  const options = { type: 'int', backoff: 0, maxReceiveCount: LIMIT, ackWithin: 1000, ttl: 1000 };
  const jobs = store.queue('jobs', options);
  const takenKey = `${jobs.keyOf(1)}:taken`;
  const seen = new Set();

  const run = async (sequence) => {
    let model = new Model();
    const deliveries = [];
    let clock = 0;
    /** Stands in for waiting, by moving a due time into the past. */
    const makeDue = async (entry) => {
      if (entry) await client.zadd(takenKey, 'XX', (entry.dueAt = ++clock), entry.token);
    };
    for (const [operation, n] of sequence) {
      const queue = stores[n % 2].queue('jobs', options);
      const { message, entry, owner } = deliveries.at(-1 - (n >> 2)) ?? {};
      if (operation === 'push') {
        // Few values, so that equal messages must keep their own counts.
        expect(await queue.push(1, n % 3)).toBe(model.ready.push({ value: n % 3, count: 0 }));
      } else if (operation === 'take') {
        const [got, expected] = [await queue.take(1, { timeout: 0 }), model.take()];
        expect([got?.value, got?.receiveCount]).toEqual([expected?.value, expected?.count]);
        if (!got) continue;
        expected.token = got.delivery.token;
        deliveries.push({ message: got, entry: expected, owner: stores[n % 2] });
      } else if (operation === 'timeOut' || operation === 'endDelay') {
        await makeDue(model.out.findLast(({ delayed }) => !delayed === (operation === 'timeOut')));
      } else if (operation === 'redrive' || operation === 'remove') {
        const [letter] = await queue.deadLetters(1, { limit: 1 });
        const call = operation === 'redrive' ? 'redrive' : 'removeDeadLetters';
        expect(await queue[call](1, letter && [letter.id])).toBe(letter ? 1 : 0);
        if (!letter) continue;
        seen.add(operation);
        model.dead.splice(
          model.dead.findIndex(({ value }) => value === letter.value),
          1,
        );
        if (operation === 'redrive') model.ready.push({ value: letter.value, count: 0 });
      } else if (operation === 'delete') {
        if (n > 0) continue;
        expect(await queue.delete(1)).toBe(Object.values(model).flat().length > 0);
        model = new Model();
      } else if (!message) continue;
      else if (operation === 'ack') expect(await message.ack()).toBe(model.end(entry));
      else if (operation === 'ackInTransaction') {
        const outcome = await owner.transaction(() => message.ack()).catch(({ name }) => name);
        expect(outcome).toBe(model.end(entry) || 'ConflictError');
      } else if (operation === 'renew') {
        expect(await message.renew()).toBe(model.out.includes(entry));
        entry.dueAt = undefined;
      } else {
        const held = model.end(entry);
        expect(await message.release(operation === 'delay' ? { delay: 500 } : {})).toBe(held);
        if (held) model.fail(entry, operation === 'delay');
        if (held && model.out.at(-1)?.delayed) model.out.at(-1).token ??= `${entry.token}.delayed`;
      }
      const delayed = model.out.filter((one) => one.delayed).length;
      const [size, pending, dead, letters] = await Promise.all(
        ['size', 'pending', 'countDeadLetters', 'deadLetters'].map((call) => queue[call](1)),
      );
      expect([size, pending, dead]).toEqual([
        model.ready.length + delayed,
        model.out.length - delayed,
        model.dead.length,
      ]);
      expect(letters.map(({ value, receiveCount }) => [value, receiveCount]).sort()).toEqual(
        model.dead.map(({ value, count }) => [value, count]).sort(),
      );
    }
    await jobs.delete(1);
    expect((await keys()).filter((key) => !key.includes('receipts'))).toEqual([]);
  };

  const property = fc.asyncProperty(steps, run).beforeEach(async () => void (await jobs.delete(1)));
  await fc.assert(property, { seed: 14, numRuns: 40, endOnFailure: true });
  expect(seen).toEqual(new Set(['redrive', 'remove']));
});
