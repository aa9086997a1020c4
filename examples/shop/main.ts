// A small shop: `npm start` runs it. It works under a new prefix and removes its keys at the end.
import { randomBytes } from 'node:crypto';
import { Redis } from 'ioredis';
import { Store, UniqueViolationError } from 'keywright';
import { Order, User } from './entities.js';

async function trade(store: Store) {
  const users = store.repository(User);
  const orders = store.repository(Order);

  await users.insert({
    id: 9,
    name: 'Lisi',
    email: 'lisi@example.com',
    contact: { city: 'Beijing' },
  });
  await users.insert({ id: 10, name: 'Wangwu', email: 'wangwu@example.com', points: 40 });
  await users.insert({ id: 11, name: 'Zhaoliu', email: 'zhaoliu@example.com' });

  const lisi = await users.findOneOrFail({ where: { email: 'lisi@example.com' } });
  console.log(`Found by email: ${lisi.name} of ${lisi.contact?.city}`);

  try {
    await users.insert({ id: 12, name: 'Copy', email: lisi.email });
  } catch (error) {
    if (!(error instanceof UniqueViolationError)) throw error;
    console.log(`Refused a second user with the email of user ${error.ownerId}`);
  }

  const order = await orders.insert({
    userId: lisi.id,
    lines: [
      { product: 'tea', quantity: 2, priceCents: 450 },
      { product: 'cup', quantity: 1, priceCents: 1200 },
    ],
  });
  await orders.update(order.id, { status: 'paid' });
  for (const paid of await orders.find({ where: { userId: lisi.id, status: 'paid' } })) {
    console.log(`Order ${paid.id} is paid: ${paid.totalCents()} cents`);
  }

  lisi.points += 50;
  await users.save(lisi);
  const best = await users.find({ where: { points: { gte: 10 } }, orderBy: { points: 'desc' } });
  console.log(`Most points: ${best.map((user) => `${user.name} ${user.points}`).join(', ')}`);

  await users.delete(11);
  console.log(`Deleted user 11; ${await users.count()} users remain`);
}

async function keysUnder(redis: Redis, prefix: string): Promise<string[]> {
  const keys = new Set<string>();
  for await (const batch of redis.scanStream({ match: `${prefix}:*`, count: 1000 })) {
    for (const key of batch) keys.add(key);
  }
  return [...keys].sort();
}

async function show(redis: Redis, prefix: string) {
  console.log('\nKeys in Redis:');
  for (const key of await keysUnder(redis, prefix)) {
    console.log(`  ${(await redis.type(key)).padEnd(6)} ${key}`);
  }
  const key = `${prefix}:{user}:id:9`;
  console.log(`\nFields of ${key}:`);
  for (const [field, value] of Object.entries(await redis.hgetall(key)).sort()) {
    console.log(`  ${field.padEnd(12)} ${value}`);
  }
}

async function main(url: string) {
  const prefix = `shop-${randomBytes(4).toString('hex')}`;
  const store = await Store.open({ redis: url, prefix, entities: [User, Order] });
  const redis = new Redis(url);
  try {
    await trade(store).finally(() => store.close());
    await show(redis, prefix);
  } finally {
    for (const key of await keysUnder(redis, prefix)) await redis.unlink(key);
    redis.disconnect();
  }
}

main(process.env.REDIS_URL ?? 'redis://localhost').catch((error) => {
  console.error(String(error));
  process.exitCode = 1;
});
