import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Store } from 'keywright';
import { startChild } from '../support/child';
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

export const LONG = process.env.KEYWRIGHT_FAULTS === 'long';
/** How many times a scenario strikes, as a multiple of its short form. */
export const SCALE = LONG ? 10 : 1;
export const SEED = Number(process.env.KEYWRIGHT_SEED ?? 1);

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

  const all = [];
  const alive = new Set<any>();
  async function addWriter() {
    const name = `w${all.length}`;
    const args = [JSON.stringify({ name, seed: SEED * 1000 + all.length, ...options })];
    const writer = { name, ...startChild(path.join(__dirname, 'writer.ts'), { args }) };
    all.push(writer);
    afterTest(() => writer.kill());
    await writer.next((message) => message.ready);
    alive.add(writer);
  }
  await Promise.all([addWriter(), addWriter()]);
  const reported = (writer, kind) => writer.messages.flatMap((message) => message[kind] ?? []);

  return {
    random,

    /** Resolves once every writer has had a few more transfers and counts acknowledged. */
    async progress(transfers = 3) {
      const done = (writer) => [
        reported(writer, 'transfer').length,
        reported(writer, 'tally').length,
      ];
      for (const [writer, [moved, counted]] of [...alive].map((one) => [one, done(one)])) {
        while (done(writer)[0] < moved + transfers || done(writer)[1] <= counted) {
          expect(reported(writer, 'error')).toEqual([]);
          expect(writer.process.exitCode).toBeNull();
          await sleep(5);
        }
      }
    },

    async replaceWriter() {
      const [victim] = alive;
      alive.delete(victim);
      await victim.kill();
      await addWriter();
    },

    /** Stops the writers and checks every promise. With `lossy`, acknowledged writes may be gone. */
    async verify({ lossy = false, redis = direct } = {}) {
      for (const writer of alive) writer.send('stop');
      for (const writer of alive) expect(await writer.exited).toMatchObject({ code: 0 });
      expect(all.flatMap((writer) => reported(writer, 'error'))).toEqual([]);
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
