// Calls of every kind that waits, batches or retries. It uses no test framework and no timer.
import assert from 'node:assert/strict';
import { CreatedAt, Entity, Field, Index, PrimaryKey, type Store } from 'keywright';

export function defineAccount(options = {}) {
  @Entity('account', { events: true, ...options })
  class Account {
    @PrimaryKey({ tag: 1, type: 'int', generate: 'sequence' }) id: number;
    @Index() @Field({ tag: 2, type: 'int' }) balance: number = 0;
    @CreatedAt @Field({ tag: 3, type: Date }) created: Date;
  }
  return Account;
}

/** Small pages split soon. */
export const policy = { pageSize: 8 };

const times = <T>(length: number, run: (i: number) => T) =>
  Promise.all(Array.from({ length }, (_, i) => run(i)));

type Step = (stores: Store[], Account: ReturnType<typeof defineAccount>) => Promise<void>;

const splitPages: Step = async ([store], Account) => {
  const accounts = store.repository(Account);
  for (let round = 0; round < 5; round++) {
    await times(20, (i) => accounts.insert({ balance: round * 20 + i }));
  }
  const top = await accounts.find({ orderBy: { balance: 'desc' }, limit: 2 });
  assert.equal(top.map(({ balance }) => balance).join(), '99,98');
  assert.equal(await accounts.deleteAll(), 100);
};

const conflict: Step = async (stores, Account) => {
  const { id } = await stores[0].repository(Account).insert({});
  let runs = 0;
  await times(10, (i) =>
    stores[i % 2].transaction(async (tx) => {
      runs++;
      const account = await tx.repository(Account).findByIdOrFail(id);
      await tx.repository(Account).update(id, { balance: account.balance + 1 });
    }),
  );
  assert.ok(runs > 10);
  assert.equal((await stores[0].repository(Account).findByIdOrFail(id)).balance, 10);
};

const expire: Step = async ([store], Account) => {
  const accounts = store.repository(Account);
  const lasting = await accounts.insert({ balance: -1 }, { ttl: 600 });
  assert.equal(Math.round((await accounts.ttl(lasting.id)) / 100), 6);
  const feed = await accounts.events();
  const { id } = await accounts.insert({ balance: -1 }, { ttl: 0.05 });
  // Only the background sweep announces an expiry while nothing reads.
  const seen = [];
  for await (const event of feed) if (seen.push(`${event.kind} ${event['id']}`) === 2) break;
  assert.equal(seen.join(), `insert ${id},expire ${id}`);
  assert.equal(await accounts.count({ where: { balance: -1 } }), 1);
};

const consume: Step = async ([store, other], Account) => {
  const group = await store.repository(Account).consume({ group: 'audit' });
  const events = group[Symbol.asyncIterator]();
  const [{ value }, { id }] = await Promise.all([
    events.next(),
    other.repository(Account).insert({}),
  ]);
  assert.equal(value.id, id);
  await value.ack();
  await events.return();
};

const lock: Step = async ([store, other]) => {
  const held = await store.lock('job').acquire(1);
  await assert.rejects(other.lock('job').acquire(1, { timeout: 30 }), { name: 'ConflictError' });
  const [next] = await Promise.all([other.lock('job').acquire(1), held.release()]);
  assert.ok(next.fence > held.fence);
  await next.release();
};

const queue: Step = async ([store, other]) => {
  const taking = store.queue('mail').take(1, { timeout: 20_000 });
  assert.equal(await store.queue('mail').take(2, { timeout: 100 }), null);
  await other.queue('mail').push(1, 'hello');
  const message = await taking;
  assert.equal(message.value, 'hello');
  // Its hold is still running, so nobody else gets it.
  assert.equal(await other.queue('mail').take(1, { timeout: 20 }), null);
  await message.ack();
};

const cache: Step = async (stores) => {
  let loads = 0;
  const load = async () => (loads++, await stores[0].sequence('price').next());
  const prices = await times(4, (i) =>
    stores[i % 2].cache('price', { ttl: 60 }).getOrLoad(1, load),
  );
  assert.equal(`${loads}: ${prices}`, '1: 1,1,1,1');
};

/** Runs every step on two stores of one prefix, and closes them while a call waits. */
export const workload: Step = async (stores, Account) => {
  for (const step of [splitPages, conflict, expire, consume, lock, queue, cache]) {
    await step(stores, Account);
  }
  const { created } = await stores[0].repository(Account).insert({});
  assert.equal(created.getTime(), Date.now());
  assert.equal((await stores[0].check()).problems.length, 0);
  const waiting = stores[0].queue('mail').take(3, { timeout: 50_000 });
  await Promise.all([Promise.allSettled([waiting]), ...stores.map((store) => store.close())]);
};
