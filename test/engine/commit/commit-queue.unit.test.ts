import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { isOutOfMemory } from '../../../src/common/connection-failure';
import { ConnectionError, UnknownOutcomeError } from '../../../src/common/errors';
import { CommitQueue } from '../../../src/engine/commit/commit-queue';
import { BatchError, type Lane } from '../../../src/engine/commit/lane';
import { Plan } from '../../../src/engine/commit/plan';
import { ConnectionLostError, ReplyError } from '../../../src/redis/errors';

const plan = (id: number) => Object.assign(new Plan('{t}:'), { ids: [id] });

/** A queue whose lanes only record each batch, for the test to settle. */
function setUp(lanes: number, timeout = 60_000) {
  const sent: any[] = [];
  const send = ({ plans }, _timeoutAt, outsideMulti) =>
    new Promise((resolve, reject) => {
      const finish = (failures = []) => (resolve({ failures, replies: [] }), nextTurn());
      const fail = (error) => (reject(error), nextTurn());
      sent.push({ ids: plans.flatMap(({ ids }) => ids), outsideMulti, finish, fail });
    });
  const queue = new CommitQueue(() => ({ send }) as unknown as Lane, lanes, timeout);
  const add = (one: Plan) => queue.add(one).catch((error) => error);
  return { add, sent, batches: () => sent.map(({ ids }) => ids) };
}

test('the plans of one tick share a batch, and later ones wait for a free lane', async () => {
  const { add, sent, batches } = setUp(2);
  for (const ids of [[1, 2], [3], [4], [5]]) {
    ids.forEach((id) => void add(plan(id)));
    await nextTurn();
  }
  expect(batches()).toEqual([[1, 2], [3]]);
  await sent[1].finish();
  expect(batches()).toEqual([[1, 2], [3], [4, 5]]);
});

test('a backlog gets larger batches, and keeps its order', async () => {
  const { add, sent, batches } = setUp(1);
  const ids = [...Array(150).keys()];
  ids.forEach((id) => void add(plan(id)));
  await nextTurn();
  await sent[0].finish();
  expect(batches()).toEqual([ids.slice(0, 128), ids.slice(128)]);
});

test('when one guard fails, the other plans are sent again before any later plan', async () => {
  const { add, sent, batches } = setUp(1);
  const outcomes = Promise.all([add(plan(1)), add(plan(2).expectAbsent('a')), add(plan(3))]);
  await nextTurn();
  void add(plan(4));
  await sent[0].finish([-2, 0]);
  await sent[1].finish();
  expect(batches()).toEqual([[1, 2, 3], [1, 3], [4]]);
  expect((await outcomes).map(({ failures }) => failures.length)).toEqual([0, 1, 0]);
});

test('out of memory, only plans that free memory are sent again, outside MULTI', async () => {
  const { add, sent } = setUp(1);
  const [growing, freeing] = [add(plan(1)), add(plan(2).markFreeing())];
  await nextTurn();
  await sent[0].fail(new BatchError(new ReplyError('OOM', 'OOM', false), false));
  expect(isOutOfMemory(await growing)).toBe(true);
  expect(sent[1]).toMatchObject({ ids: [2], outsideMulti: true });
  await sent[1].finish();
  expect(await freeing).toEqual({ failures: [], replies: [] });
});

test('a lost batch is unknown to each plan, and one that timed out behind it is not sent', async () => {
  const { add, sent } = setUp(1, 200);
  const lost = [add(plan(1)), add(plan(2))];
  await nextTurn();
  const behind = add(plan(3));
  await sleep(250);
  await sent[0].fail(new BatchError(new ConnectionLostError('no answer'), true));
  expect(await lost[0]).toBeInstanceOf(UnknownOutcomeError);
  expect((await Promise.all(lost)).map(({ ids }) => ids)).toEqual([[1], [2]]);
  expect(await behind).toBeInstanceOf(ConnectionError);
  expect(sent).toHaveLength(1);
});
