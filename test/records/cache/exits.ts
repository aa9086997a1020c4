/** Reads through the cache, and then closes either its store or only its own client. */
import { Redis } from 'ioredis';
import { Entity, Field, PrimaryKey, Store } from 'keywright';

@Entity('user', { cache: { max: 10 } })
class User {
  @PrimaryKey({ type: Number }) id: number;
  @Field({ type: String }) name: string;
}

async function main([url, what]: string[]) {
  const client = what === 'client' ? new Redis(url) : undefined;
  const store = await Store.open({ redis: client ?? url, entities: [User] });
  const users = store.repository(User);
  await users.insert({ id: 1, name: 'old' });
  await users.findById(1);
  console.log((await users.findById(1)).name);
  await (client ? client.quit() : store.close());
}

void main(process.argv.slice(2));
