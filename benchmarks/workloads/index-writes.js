// Loading and writing for the workloads on public data.
import assert from 'node:assert/strict';
import { runCalls } from '../harness/run-calls.js';
import { cycle, times } from './draw.js';
import { LOAD_CALLERS } from './records.js';

export async function loadAll(client, records) {
  await runCalls(client.insert, records, LOAD_CALLERS);
}

/**
 * `insert`, and an `update` that gives some `fields` another record's values. Both work on copies
 * that their check deletes, so that queries always see the same records.
 */
export function writeOperations(client, records, fields) {
  const draw = cycle(records.length);
  const copies = (count) => times(count, (n) => ({ ...records[draw()], id: records.length + n }));
  const changes = (other) => Object.fromEntries(fields.map((field) => [field, other[field]]));
  async function check(samples, inputs) {
    for (const { input } of samples) assert.deepEqual({ ...(await client.get(input.id)) }, input);
    await Promise.all(inputs.map(({ id }) => client.delete(id)));
  }
  return {
    insert: { prepare: copies, call: (record) => client.insert(record), check },
    update: {
      async prepare(count) {
        const stored = copies(count);
        await loadAll(client, stored);
        return stored.map((record) => ({ ...record, ...changes(records[draw()]) }));
      },
      call: (record) => client.update(record.id, changes(record)),
      check,
    },
  };
}
