// The operations on entities. Each has `prepare(count)`, which makes its inputs before the clock
// starts, `call(input)`, which is timed, and `check(samples, inputs)`, which runs afterwards.
// An operation that the client cannot do is left undefined.
import assert from 'node:assert/strict';
import { runCalls } from '../harness/run-calls.js';
import { cycle, times } from './draw.js';
import { Model } from './model.js';
import { COUNTRIES, MAX_SCORE, shapes } from './shapes.js';

export const TOP = 20;
const BULK = 100;
export const LOAD_CALLERS = 64;
const LOAD_STEP = 5000;

/** Inserts or deletes, off the clock, until there are `size` records. */
export async function resize(client, model, size = model.restingSize) {
  while (model.size !== size) {
    const count = Math.min(Math.abs(size - model.size), LOAD_STEP);
    const call =
      model.size < size
        ? () => client.insert(model.record(model.add()))
        : () => client.delete(model.fieldOf(model.removeOldest(), 'id'));
    await runCalls(call, Array(count), LOAD_CALLERS);
  }
}

export const checkEach = (check) => (samples) =>
  Promise.all(samples.map(({ input, answer }) => check(input, answer)));

function writes(client, model, atRest) {
  const idOf = (serial) => model.fieldOf(serial, 'id');
  const findable = client.getByEmail && model.fields.some(({ index }) => index === 'unique');
  const readBack = (serial) =>
    Promise.all([
      client.get(idOf(serial)),
      ...(findable ? [client.getByEmail(model.fieldOf(serial, 'email'))] : []),
    ]);
  const checkStored = async ({ serial }) => {
    for (const answer of await readBack(serial)) model.checkRecord(answer, serial);
  };
  const newRecord = () => {
    const serial = model.add();
    return { serial, record: model.record(serial) };
  };
  const newValue = (serial, name) => {
    const value = model.nextValue(name);
    model.set(serial, name, value);
    return { serial, id: idOf(serial), [name]: value };
  };
  const newScore = (serial) => newValue(serial, 'score');
  const update = ({ id, score }) => client.setScore(id, score);
  const insertMany = client.insertMany ?? ((rows) => Promise.all(rows.map(client.insert)));

  return {
    insert: {
      prepare: atRest(newRecord),
      call: ({ record }) => client.insert(record),
      check: checkEach(checkStored),
    },
    delete: {
      async prepare(count) {
        await resize(client, model, model.restingSize + count);
        const serials = times(count, () => model.removeOldest());
        return serials.map((serial) => ({ serial, id: idOf(serial) }));
      },
      call: ({ id }) => client.delete(id),
      check: checkEach(async ({ serial }) => {
        for (const answer of await readBack(serial)) assert.equal(answer, null);
      }),
    },
    update: {
      prepare: atRest(() => newScore(model.draw())),
      call: update,
      check: checkEach(checkStored),
    },
    patch: client.patch && {
      prepare: atRest(() => newValue(model.draw(), 'name')),
      call: ({ id, name }) => client.patch(id, { name }),
      check: checkEach(checkStored),
    },
    updateHot: {
      prepare: atRest(() => newScore(model.oldest())),
      call: update,
      async check(_, inputs) {
        const [{ serial, id }] = inputs;
        const stored = (await client.get(id)).score;
        assert.ok(inputs.some(({ score }) => score === stored));
        model.set(serial, 'score', stored);
        await checkStored({ serial });
      },
    },
    insertMany: {
      prepare: atRest(() => {
        const added = times(BULK, newRecord);
        return { serial: added.at(-1).serial, rows: added.map(({ record }) => record) };
      }),
      call: ({ rows }) => insertMany(rows),
      check: checkEach(checkStored),
    },
  };
}

function lookups(client, model, atRest) {
  const lookup = (call, field) =>
    call && {
      prepare: atRest(() => {
        const serial = model.draw();
        return { serial, value: model.fieldOf(serial, field) };
      }),
      call: ({ value }) => call(value),
      check: checkEach(({ serial }, answer) => model.checkRecord(answer, serial)),
    };
  const getMany = client.getMany ?? ((ids) => Promise.all(ids.map(client.get)));
  return {
    get: lookup(client.get, 'id'),
    getByEmail: lookup(client.getByEmail, 'email'),
    getMany: {
      prepare: atRest(() => times(BULK, () => model.fieldOf(model.draw(), 'id'))),
      call: getMany,
      check: (samples) => {
        for (const { input, answer } of samples.slice(-5)) {
          assert.equal(answer.length, BULK);
          input.forEach((serial, position) => model.checkRecord(answer[position], serial));
        }
      },
    },
  };
}

function queries(client, model, atRest) {
  const [drawCountry, drawScore] = [cycle(COUNTRIES.length), cycle(MAX_SCORE)];
  const byCountry = (call, check) => ({
    prepare: atRest(() => COUNTRIES[drawCountry()]),
    call,
    check(samples) {
      const counts = new Map(COUNTRIES.map((country) => [country, 0]));
      for (const country of model.column('country')) counts.set(country, counts.get(country) + 1);
      for (const { input, answer } of samples) check(answer, input, counts.get(input));
    },
  });
  return {
    count:
      client.countByCountry &&
      byCountry(client.countByCountry, (answer, _, count) => assert.equal(answer, count)),
    topEqual:
      client.topByCountry &&
      byCountry(
        (country) => client.topByCountry(country, TOP),
        (answer, country, count) =>
          model.checkList(answer, 'country', Array(Math.min(count, TOP)).fill(country)),
      ),
    topRange: client.topByScore && {
      prepare: atRest(drawScore),
      call: (lowest) => client.topByScore(lowest, TOP),
      check(samples) {
        const scores = Int32Array.from(model.column('score')).sort();
        for (const { input, answer } of samples) {
          const first = scores.findLastIndex((score) => score < input) + 1;
          model.checkList(answer, 'score', scores.subarray(first, first + TOP));
        }
      },
    },
  };
}

/** Settings: `shape`, a name from shapes.js, and `records`, how many there are between runs. */
export function createWorkload(client, settings) {
  const model = new Model(shapes[settings.shape], settings);
  const atRest = (makeInput) => async (count) => {
    await resize(client, model);
    return times(count, makeInput);
  };
  return {
    model,
    load: () => resize(client, model),
    operations: {
      ...writes(client, model, atRest),
      ...lookups(client, model, atRest),
      ...queries(client, model, atRest),
    },
    probes: {
      async checkIndexes() {
        if (client.store) assert.deepEqual((await client.store.check()).problems, []);
      },
    },
  };
}
