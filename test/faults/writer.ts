/** A process that moves money, fights over names and counts, and reports each acknowledged write. */
import { Cluster } from 'ioredis';
import { Store } from 'keywright';
import { seeded } from '../support/random';
import { ACCOUNTS, Account, NAMES, POLICY, Player, Tally, Transfer, entities } from './bank';

const { name, seed, redis, cluster } = JSON.parse(process.argv[2]);
const random = seeded(seed);
const report = (message) => process.send(message);
const EXPECTED = ['UniqueViolationError', 'NotFoundError', 'DuplicateKeyError', 'ConnectionError'];
let running = true;
let transfers = 0;

async function transfer(store) {
  const id = `${name}.${transfers++}`;
  const from = random.int(ACCOUNTS);
  const to = (from + 1 + random.int(ACCOUNTS - 1)) % ACCOUNTS;
  const amount = 1 + random.int(50);
  await store.transaction(async (tx) => {
    await tx.repository(Account).increment(from, 'balance', -amount);
    await tx.repository(Account).increment(to, 'balance', amount);
    await tx.repository(Transfer).insert({ id, from, to, amount });
  });
  report({ transfer: id });
}

async function fight(store) {
  const players = store.repository(Player);
  const [id, wanted] = [random.int(NAMES * 2), `name${random.int(NAMES)}`];
  await random.pick([
    () => players.insert({ id, name: wanted }),
    () => players.replace({ id, name: wanted }, { ttl: random.pick([0.02, null]) }),
    () => players.update(id, { name: wanted }),
    () => players.delete(id),
  ])();
}

async function count(store) {
  report({ tally: await store.repository(Tally).increment(name, 'count') });
}

async function repeat(store, step) {
  while (running) {
    await step(store).catch((error) => {
      if (error.name === 'UnknownOutcomeError') report({ unknown: `${step.name}: ${error.cause}` });
      else if (!EXPECTED.includes(error.name)) report({ error: error.stack });
    });
  }
}

async function main() {
  const client = cluster && new Cluster(cluster.nodes, { natMap: cluster.natMap });
  client?.on('error', () => {});
  const policy = { ...POLICY, connectTimeout: 20_000 };
  const store = await Store.open({ redis: client ?? redis, prefix: 'bank', entities, policy });
  await store.repository(Tally).insert({ id: name, count: 0 });
  process.on('message', () => (running = false));
  report({ ready: true });
  const steps = [transfer, transfer, transfer, fight, fight, fight, count];
  await Promise.all(steps.map((step) => repeat(store, step)));
  await store.close();
  client?.disconnect();
  process.send({ stopped: true }, () => process.disconnect());
}

void main();
