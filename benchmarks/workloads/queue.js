// Pushes to one queue, and drains another that is filled before the clock starts.
import assert from 'node:assert/strict';
import { times } from './draw.js';

const FILL_STEP = 1000;

const mail = (n) => ({ n, to: `user-${n}@example.com`, subject: 'Your order has shipped' });

export function createWorkload(client) {
  const operations = {
    push: {
      prepare: (count) => times(count, mail),
      call: (message) => client.push('pushed', message),
      async check(_, inputs) {
        assert.equal(await client.unfinished('pushed'), inputs.length);
        await client.clear('pushed');
      },
    },
    takeAndAck: {
      async prepare(count) {
        const messages = times(count, mail);
        for (let at = 0; at < count; at += FILL_STEP) {
          await client.pushMany('drained', messages.slice(at, at + FILL_STEP));
        }
        return messages;
      },
      call: () => client.takeAndAck('drained'),
      async check(samples) {
        await client.stopConsuming?.();
        for (const { answer } of samples) assert.deepEqual(answer, mail(answer.n));
        assert.equal(new Set(samples.map(({ answer }) => answer.n)).size, samples.length);
        assert.equal(await client.unfinished('drained'), 0);
      },
    },
  };
  return { operations };
}
