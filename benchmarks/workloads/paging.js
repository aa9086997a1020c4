// The records workload, and Keywright's cursors and iterators on top of it.
import assert from 'node:assert/strict';
import { liveBytes } from '../harness/heap.js';
import { cycle, times } from './draw.js';
import { createWorkload as createRecordsWorkload, TOP } from './records.js';

const BY_SCORE = { orderBy: { score: 'asc' } };
const CURSORS = 250;
const HEAP_SAMPLES = 20;

/** Cursors, with their offsets, spread evenly over the last quarter of the records. */
async function findDeepCursors(repository, size) {
  const deep = Math.floor(size * 0.75);
  const gap = Math.max(1, Math.floor((size - deep - TOP) / CURSORS));
  const cursors = [];
  let [offset, cursor] = [0, undefined];
  while (cursors.length < CURSORS) {
    const limit = offset < deep ? Math.min(1000, deep - offset) : gap;
    ({ cursor } = await repository.findPage({ ...BY_SCORE, limit, cursor }));
    offset += limit;
    if (offset >= deep) cursors.push({ offset, cursor });
  }
  return cursors;
}

async function heapDuringIterate(repository, size) {
  const before = liveBytes();
  let [peak, seen, lastScore] = [before, 0, -1];
  for await (const { score } of repository.iterate(BY_SCORE)) {
    assert.ok(score >= lastScore, 'iterate lost its order');
    lastScore = score;
    if (++seen % Math.floor(size / HEAP_SAMPLES) === 0) peak = Math.max(peak, liveBytes());
  }
  assert.equal(seen, size);
  return { before, peak };
}

export function createWorkload(client, settings) {
  const { repository } = client;
  const { model, load, operations } = createRecordsWorkload(client, settings);
  const draw = cycle(CURSORS);
  let cursors;
  const deepPage = {
    async prepare(count) {
      cursors ??= await findDeepCursors(repository, model.size);
      return times(count, () => cursors[draw()]);
    },
    call: ({ cursor }) => repository.findPage({ ...BY_SCORE, limit: TOP, cursor }),
    check(samples) {
      const scores = Int32Array.from(model.column('score')).sort();
      for (const { input, answer } of samples) {
        model.checkList(answer.items, 'score', scores.subarray(input.offset, input.offset + TOP));
      }
    },
  };
  return {
    load,
    operations: { ...operations, deepPage },
    probes: { heapDuringIterate: () => heapDuringIterate(repository, model.size) },
  };
}
