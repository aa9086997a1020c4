import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createTestStore } from 'keywright/testing';
import { Note } from './note';

for (const redis of [undefined, process.argv[2]]) {
  test(`a store under mock timers, on ${redis ? 'a given' : 'its own'} server`, async (t) => {
    t.mock.timers.enable();
    const store = await createTestStore({ entities: [Note], redis });
    t.after(() => store.close());
    await store.repository(Note).insert({ id: 1, text: 'a' });
    assert.equal(await store.repository(Note).count(), 1);
  });
}
