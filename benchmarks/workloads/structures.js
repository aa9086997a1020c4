// The common calls on structures. Reads go to ids that `load` fills, and writes to other ids.
import assert from 'node:assert/strict';
import { times } from './draw.js';

const IDS = 200;
const ELEMENTS = 10;

export const STRUCTURE_OPERATIONS = [
  ...['cacheGet', 'cacheSet', 'counterGet', 'counterIncrement', 'sequenceNext', 'lockAndRelease'],
  ...['mapGet', 'mapEntries', 'mapSet', 'listRange', 'listPush', 'queueCycle'],
  ...['setHas', 'setAdd', 'boardTop', 'boardIncrement', 'uniqueAdd'],
];

const page = (id) => ({ id, title: `Article ${id}`, tags: ['news', 'world'], public: true });
const member = (n) => `user-${n % ELEMENTS}`;
const readId = (n) => n % IDS;
const writeId = (n) => IDS + (Math.floor(n / ELEMENTS) % IDS);

async function load(client) {
  const fill = async (id) => {
    await Promise.all([client.cacheSet(id, page(id)), client.counterIncrement(id)]);
    for (let n = 0; n < ELEMENTS; n++) {
      await Promise.all([
        client.mapSet(id, member(n), n),
        client.listPush(id, member(n)),
        client.setAdd(id, member(n)),
        client.boardIncrement(id, member(n)),
      ]);
    }
  };
  await Promise.all(times(IDS, fill));
}

export function createWorkload(client) {
  let serial = 0;
  /** `call` takes a serial number, and `holds` says whether its answer, or its effect, is right. */
  const operation = (call, holds) => ({
    prepare: (count) => times(count, () => serial++),
    call,
    async check(samples) {
      for (const { input, answer } of samples) assert.ok(await holds(answer, input));
    },
  });
  const numbers = new Set();
  const operations = {
    cacheGet: operation(
      (n) => client.cacheGet(readId(n)),
      (value, n) => value.id === readId(n),
    ),
    cacheSet: operation(
      (n) => client.cacheSet(writeId(n), page(writeId(n))),
      async (_, n) => (await client.cacheGet(writeId(n))).id === writeId(n),
    ),
    counterGet: operation(
      (n) => client.counterGet(readId(n)),
      (count) => count === 1,
    ),
    counterIncrement: operation(
      (n) => client.counterIncrement(IDS + readId(n)),
      async (count, n) => count > 0 && count <= (await client.counterGet(IDS + readId(n))),
    ),
    sequenceNext: operation(
      () => client.sequenceNext(),
      (number) => !numbers.has(number) && numbers.add(number),
    ),
    lockAndRelease: operation(
      (n) => client.lockAndRelease(n),
      (released) => released,
    ),
    mapGet: operation(
      (n) => client.mapGet(readId(n), member(n)),
      (value, n) => value === n % ELEMENTS,
    ),
    mapEntries: operation(
      (n) => client.mapEntries(readId(n)),
      (entries) => entries.size === ELEMENTS,
    ),
    mapSet: operation(
      (n) => client.mapSet(IDS + readId(n), member(n), n),
      async (_, n) => (await client.mapGet(IDS + readId(n), member(n))) >= n,
    ),
    listRange: operation(
      (n) => client.listRange(readId(n), 5),
      (values) => values.length === 5 && values[0] === member(9),
    ),
    listPush: operation(
      (n) => client.listPush(IDS + readId(n), String(n)),
      async (_, n) => Number(await client.listRange(IDS + readId(n), 1)) >= n,
    ),
    queueCycle: operation(
      (n) => client.queueCycle('mail', `job-${n}`),
      (acknowledged) => acknowledged,
    ),
    setHas: operation(
      (n) => client.setHas(readId(n), member(n)),
      (found) => found,
    ),
    setAdd: operation(
      (n) => client.setAdd(IDS + readId(n), `user-${n}`),
      (_, n) => client.setHas(IDS + readId(n), `user-${n}`),
    ),
    boardTop: operation(
      (n) => client.boardTop(readId(n), ELEMENTS),
      (top) => top.length === ELEMENTS && top[0].member === member(9),
    ),
    boardIncrement: operation(
      (n) => client.boardIncrement(writeId(n), member(n)),
      async (score, n) => score > 0 && score <= (await client.boardScore(writeId(n), member(n))),
    ),
    uniqueAdd: operation(
      (n) => client.uniqueAdd('today', `user-${n}`),
      async () => (await client.uniqueCount('today')) > 0,
    ),
  };
  return { load: () => load(client), operations };
}
