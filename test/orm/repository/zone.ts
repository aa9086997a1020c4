/** Writes or reads one date, in whatever time zone the process has. */
import { Entity, Field, PrimaryKey, Store } from 'keywright';

const [redis, prefix, storage, action] = process.argv.slice(2);

@Entity('birth', { storage: storage as 'hash' })
class Birth {
  @PrimaryKey({ type: Number, tag: 1 }) id: number;
  @Field({ type: Date, tag: 2 }) at: Date;
}

async function main() {
  const store = await Store.open({ redis, prefix, entities: [Birth] });
  const births = store.repository(Birth);
  if (action === 'write') await births.insert({ id: 1, at: new Date(1960, 0, 1, 8) });
  else console.log((await births.findByIdOrFail(1)).at.toISOString());
  await store.close();
}

void main();
