// Opens a test store, says where it is, and writes until it is killed.
import { Cluster, Redis } from 'ioredis';
import { createTestStore } from 'keywright/testing';
import { Note } from './note';

async function main({ url, nodes, options }: any) {
  const client = nodes ? new Cluster(nodes, { keyPrefix: 'app:' }) : options && new Redis(options);
  const store = await createTestStore({ entities: [Note], redis: client ?? url });
  for (let id = 0; ; id++) {
    await store.repository(Note).insert({ id, text: `note ${id}` });
    if (id !== 20) continue;
    const { redis, prefix } = store.connection;
    process.send!({ url: client ? undefined : redis, prefix });
  }
}

void main(JSON.parse(process.argv[2]));
