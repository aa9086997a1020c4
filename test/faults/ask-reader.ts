/** A process that writes a record, and reads it back when told to. */
import { once } from 'node:events';
import { Cluster } from 'ioredis';
import { Store } from 'keywright';
import { Tally } from './bank';

async function main() {
  const { nodes, natMap } = JSON.parse(process.argv[2]);
  const redis = new Cluster(nodes, { natMap }).on('error', () => {});
  const store = await Store.open({ redis, entities: [Tally] });
  await store.repository(Tally).insert({ id: 'a', count: 7 });
  process.send({ ready: true });
  await once(process, 'message');
  process.send({ found: await store.repository(Tally).findById('a') });
}

void main();
