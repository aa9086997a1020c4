import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startChild } from '../support/child';
import { afterTest } from '../support/store';

export const SEED = Number(process.env.KEYWRIGHT_SEED ?? 1);

/** What a writer has reported of one kind, in order. */
export const reported = (writer, kind) => writer.messages.flatMap((message) => message[kind] ?? []);

/** Starts two processes of a file that calls `runWriter`. They connect with `options`. */
export async function startWriters(file: string, options: object) {
  const all = [];
  const alive = new Set<any>();
  async function add() {
    const name = `w${all.length}`;
    const args = [JSON.stringify({ name, seed: SEED * 1000 + all.length, ...options })];
    const writer = { name, ...startChild(path.join(__dirname, file), { args }) };
    all.push(writer);
    afterTest(() => writer.kill());
    await writer.next((message) => message.ready);
    alive.add(writer);
  }
  await Promise.all([add(), add()]);

  return {
    all,
    alive,

    /** Resolves once every writer has made so many more reports of each kind. */
    async progress(more: Record<string, number>) {
      const goals = [...alive].flatMap((writer) =>
        Object.keys(more).map((kind) => [writer, kind, reported(writer, kind).length + more[kind]]),
      );
      for (const [writer, kind, goal] of goals) {
        while (reported(writer, kind).length < goal) {
          expect(reported(writer, 'error')).toEqual([]);
          if (writer.process.exitCode !== null) {
            throw new Error(`${writer.name} crashed.\n${(await writer.exited).stderr}`);
          }
          await sleep(5);
        }
      }
    },

    /** Kills the oldest writer, and starts another. */
    async replace() {
      const [victim] = alive;
      alive.delete(victim);
      await victim.kill();
      await add();
    },

    /** Lets the writers finish their calls. None may have met an unexpected error. */
    async stop() {
      for (const writer of alive) writer.send('stop');
      for (const writer of alive) expect(await writer.exited).toMatchObject({ code: 0 });
      expect(all.flatMap((writer) => reported(writer, 'error'))).toEqual([]);
    },
  };
}
