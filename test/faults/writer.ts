/** A process that moves money, fights over names and counts, and reports each acknowledged write. */
import { ACCOUNTS, Account, NAMES, Player, Tally, Transfer, entities } from './bank';
import { name, random, report, runWriter } from './run-writer';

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

void runWriter({
  prefix: 'bank',
  entities,
  setUp: (store) => store.repository(Tally).insert({ id: name, count: 0 }),
  steps: [transfer, transfer, transfer, fight, fight, fight, count],
  expected: ['UniqueViolationError', 'NotFoundError', 'DuplicateKeyError', 'ConnectionError'],
});
