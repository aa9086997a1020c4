import fc from 'fast-check';
import { Fifo } from '../../../src/common/fifo';
import { MAX_ELEMENTS } from '../../../src/common/policy';
import { Batch } from '../../../src/engine/commit/batch';
import { keyExists } from '../../../src/engine/commit/call';
import { predicateGuard, type Container } from '../../../src/engine/commit/guard';
import { Plan } from '../../../src/engine/commit/plan';
import { takeBatch } from '../../../src/engine/commit/take-batch';

const plan = (fields: Partial<Plan> = {}) => Object.assign(new Plan('{t}:'), fields);

/** The batches that some plans are split into, each plan given by its position. */
function split(plans: Plan[], limit = 32): number[][] {
  const queue = new Fifo<{ item: Plan; at: number }>();
  plans.forEach((item, at) => queue.push({ item, at }));
  const batches: number[][] = [];
  while (queue.length > 0) batches.push(takeBatch([queue], limit).map(({ at }) => at));
  return batches;
}

describe('which plans share a batch', () => {
  const MEGABYTE = 1024 * 1024;

  test.each<[string, Partial<Plan>[], number[][]]>([
    ['different locks', [{ locks: ['a'] }, { locks: ['b'] }], [[0, 1]]],
    ['a common lock', [{ locks: ['a'] }, { locks: ['b', 'a'] }, {}], [[0], [1, 2]]],
    ['a plan that goes alone', [{}, { alone: true }, {}], [[0], [1], [2]]],
    ['bytes up to the limit', [{ bytes: MEGABYTE - 1 }, { bytes: 1 }, { bytes: 1 }], [[0, 1], [2]]],
    ['work up to the limit', [{ effort: 999 }, { effort: 1 }, { effort: 1 }], [[0, 1], [2]]],
    ['a plan over every limit', [{ bytes: 9 * MEGABYTE, effort: 9000 }, {}], [[0], [1]]],
  ])('%s', (_, plans, batches) => {
    expect(split(plans.map(plan))).toEqual(batches);
  });

  test('guards count as work', () => {
    expect(split([plan({ effort: 1000 }), plan().expectAbsent('a')])).toEqual([[0], [1]]);
  });

  test('any queue is split in order, into batches that are valid and as full as they can be', () => {
    const fields = fc.record({
      locks: fc.subarray([...'abcdefghij'], { maxLength: 2 }),
      bytes: fc.nat(MEGABYTE / 2),
      effort: fc.nat(500),
      alone: fc.nat(9).map((n) => n === 5),
    });
    const property = (all: Partial<Plan>[], limit: number) => {
      const plans = all.map(plan);
      const valid = (batch: number[]) => {
        const members = batch.map((at) => plans[at]);
        const locks = members.flatMap((one) => one.locks);
        const sum = (name) => members.reduce((total, one) => total + one[name], 0);
        return (
          batch.length === 1 ||
          (batch.length <= limit &&
            new Set(locks).size === locks.length &&
            !members.some((one) => one.alone) &&
            sum('bytes') <= MEGABYTE &&
            sum('effort') <= 1000)
        );
      };
      const batches = split(plans, limit);
      expect(batches.flat()).toEqual([...plans.keys()]);
      batches.forEach((batch, at) => {
        expect(valid(batch)).toBe(true);
        if (batches[at + 1]) expect(valid([...batch, batches[at + 1][0]])).toBe(false);
      });
    };
    fc.assert(fc.property(fc.array(fields), fc.integer({ min: 1, max: 6 }), property), { seed: 1 });
  });
});

function decode(batch: Batch) {
  const [earliest, absent, tests, commands, wanted] = JSON.parse(batch.json);
  return { earliest, absent, tests, commands, wanted };
}

const page = (resized?): Container => ({ key: 'page', sizeCommand: 'ZCARD', min: 1, resized });

const changing = (container: Container, growth: number, member?: string) =>
  plan({ guards: [{ kind: 'capacity', container, growth, member }] });

describe('the input of the commit script', () => {
  test('has commands in order, and each key and shared guard once', () => {
    const guard = predicateGuard(keyExists('epoch', 1));
    const batch = new Batch(
      ['1', '2'].map((value) =>
        plan()
          .expectOnce(guard)
          .run({ name: 'SET', key: 'a', args: [value] }),
      ),
    );
    expect(batch.keys).toEqual(['epoch', 'a']);
    expect(decode(batch)).toMatchObject({
      tests: [1, 1, 2, 0, 'EXISTS', 2],
      commands: [3, 0, 'SET', 3, '1', 3, 0, 'SET', 3, '2'],
    });
  });

  test('keeps binary values, long text and keys out of the JSON', () => {
    const [bytes, long] = [Buffer.from([255]), 'x'.repeat(257)];
    const args = [bytes, long, { key: 'b' }, 'short'];
    const batch = new Batch([plan().run({ name: 'ANY', key: 'a', args })]);
    expect([batch.keys, batch.values]).toEqual([
      ['a', 'b'],
      [bytes, long],
    ]);
    expect(decode(batch).commands).toEqual([6, 5, 'ANY', 2, -5, -6, 3, 'short']);
  });

  test('has the latest of the clock guards', () => {
    const plans = [5, 9, 7].map((time) => plan({ guards: [{ kind: 'clock', time }] }));
    expect(decode(new Batch(plans)).earliest).toBe(9);
  });

  test('has one size check, one ZREM and one ZADD for a sorted set', () => {
    const resized = jest.fn();
    const set = page(resized);
    const batch = new Batch([changing(set, 1, 'a'), changing(set, -1, 'b'), changing(set, 1, 'c')]);
    expect(decode(batch)).toMatchObject({
      tests: [1, MAX_ELEMENTS - 2, 2, 0, 'ZCARD', 2],
      commands: [3, 0, 'ZREM', 2, 'b', 6, 0, 'ZADD', 2, '0', 'a', '0', 'c'],
    });
    batch.outcomes({ failures: [], replies: [], sizes: [10] });
    expect(resized.mock.calls).toEqual([[11]]);
  });
});

describe('outcomes', () => {
  const failureCounts = (plans: Plan[], failures: number[]) =>
    new Batch(plans).outcomes({ failures, replies: [] }).map((one) => one?.failures.length);

  test('each plan gets the replies that it asked for', () => {
    const get = { name: 'GET', key: 'a', reply: true } as const;
    const silent = plan().run({ name: 'DEL', key: 'a' });
    const batch = new Batch([plan().run(get), silent, plan().run(get).run(get)]);
    expect(decode(batch).wanted).toEqual([1, 3, 4]);
    const outcomes = batch.outcomes({ failures: [], replies: ['x', 'y', 'z'] });
    expect(outcomes.map((one) => one!.replies)).toEqual([['x'], [], ['y', 'z']]);
  });

  test('a guard fails only the plans that have it', () => {
    const plans = ['a', 'b', 'a'].map((key) => plan().expectAbsent(key));
    expect(failureCounts(plans, [-2, 0])).toEqual([1, undefined, 1]);
  });

  test('a nearly full container fails only the plans that overflow it', () => {
    const plans = [1, 1, -1, 1].map((growth) => changing(page(), growth));
    expect(failureCounts(plans, [1, MAX_ELEMENTS - 2])).toEqual([
      undefined,
      undefined,
      undefined,
      1,
    ]);
    expect(failureCounts(plans, [1, 0])).toEqual([1, 1, 1, 1]);
  });

  test('an error reply to a guard means a key of the wrong type', () => {
    const [outcome] = new Batch([changing(page(), 1)]).outcomes({ failures: [1, -1], replies: [] });
    expect(outcome!.failures).toMatchObject([{ wrongType: true }]);
  });
});
