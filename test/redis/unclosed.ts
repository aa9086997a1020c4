/** Writes expiring records, and then closes only its own client. */
import { Redis } from 'ioredis';
import { Entity, PrimaryKey, Store } from 'keywright';

@Entity('visit', { ttl: 600, indexes: 'compact' })
class Visit {
  @PrimaryKey({ type: Number }) id: number;
}

async function main() {
  const redis = new Redis(process.argv[2]);
  const visits = (await Store.open({ redis, entities: [Visit] })).repository(Visit);
  await visits.insertMany(Array.from({ length: 200 }, (_, id) => ({ id })));
  console.log(String(await visits.count()));
  await redis.quit();
}

void main();
