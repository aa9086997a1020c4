import { Store } from 'keywright';
import { seeded } from '../support/random';
import { afterTest } from '../support/store';
import {
  ACCOUNTS,
  Account,
  OPENING_BALANCE,
  POLICY,
  Player,
  Tally,
  Transfer,
  entities,
} from './bank';
import { SEED, reported, startWriters } from './writers';

export const LONG = process.env.KEYWRIGHT_FAULTS === 'long';
/** How many times a scenario strikes, as a multiple of its short form. */
export const SCALE = LONG ? 10 : 1;

async function open(redis) {
  const store = await Store.open({ redis, prefix: 'bank', entities, policy: POLICY });
  afterTest(() => store.close());
  return store;
}

/** Opens the accounts through `direct`, and starts writers that connect with `options`. */
export async function startWorkload(direct, options: object = { redis: direct }) {
  const random = seeded(SEED);
  const opening = Array.from({ length: ACCOUNTS }, (_, id) => ({ id, balance: OPENING_BALANCE }));
  const first = await open(direct);
  await first.repository(Account).insertMany(opening);
  await first.close();

  const writers = await startWriters('writer.ts', options);
  const { all, alive } = writers;

  return {
    random,

    /** Resolves once every writer has had a few more transfers and counts acknowledged. */
    progress: (transfers = 3) => writers.progress({ transfer: transfers, tally: 1 }),

    replaceWriter: writers.replace,

    /** Stops the writers and checks every promise. With `lossy`, acknowledged writes may be gone. */
    async verify({ lossy = false, redis = direct } = {}) {
      await writers.stop();
      const store = await open(redis);

      const transfers = await store.repository(Transfer).find();
      const balances = opening.map(({ balance }) => balance);
      for (const { from, to, amount } of transfers) {
        balances[from] -= amount;
        balances[to] += amount;
      }
      const accounts = await store.repository(Account).find({ orderBy: { id: 'asc' } });
      expect(accounts.map(({ balance }) => balance)).toEqual(balances);

      const players = await store.repository(Player).find({ orderBy: { id: 'asc' } });
      expect(new Set(players.map(({ name }) => name)).size).toBe(players.length);
      expect((await store.check()).problems).toEqual([]);
      if (lossy) return;

      const stored = new Set(transfers.map(({ id }) => id));
      for (const writer of all) {
        expect(reported(writer, 'transfer').filter((id) => !stored.has(id))).toEqual([]);
        expect(reported(writer, 'unknown')).toEqual([]);
        // Each increment applied once and gave its true result. A killed writer's last may be untold.
        const counts = reported(writer, 'tally');
        expect(counts).toEqual(counts.map((_, i) => i + 1));
        const { count } = await store.repository(Tally).findById(writer.name);
        expect(alive.has(writer) ? count : Math.min(count, counts.length)).toBe(counts.length);
      }
    },
  };
}
