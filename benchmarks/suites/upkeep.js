import assert from 'node:assert/strict';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { requireBuilt } from '../harness/project.js';
import { HOST, withServer } from '../harness/server.js';
import { formatNumber, formatInteger } from '../report/tables.js';
import { target } from '../report/targets.js';
import { recordOf, shapes } from '../workloads/shapes.js';

export const title = 'Migrations and checks';
export const description =
  'An index build, a check and a storage conversion of ten-field users, at two sizes.';

const AIM = 20_000;
const GROWTH = { atMost: 1.3 };
const LOAD_STEP = 1000;
/** The live heap is weighed about this often in one task, whatever its size. */
const WEIGHINGS = 10;

/** Times a task and follows its live heap. The collections are off the clock. */
async function measure(records, task) {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  let [peak, paused, last] = [0, 0, ''];
  function onProgress({ step, done }) {
    const stretch = `${step} ${Math.floor((done * WEIGHINGS) / records)}`;
    if (stretch === last) return;
    last = stretch;
    const from = performance.now();
    collect();
    peak = Math.max(peak, process.memoryUsage().heapUsed);
    paused += performance.now() - from;
  }
  const started = performance.now();
  const report = await task({ onProgress });
  const seconds = (performance.now() - started - paused) / 1000;
  assert.deepEqual(report.problems, []);
  return { records, throughput: records / seconds, peak };
}

async function measureAll({ ports: [port] }, records) {
  // It loads the package, which is built only after the suites are loaded.
  const { defineClass } = await import('../contenders/keywright.js');
  const { Entity, Store } = requireBuilt('index');
  async function withStore(fields, options, work) {
    const User = defineClass(fields);
    Entity('user', options)(User);
    const redis = `redis://${HOST}:${port}`;
    const store = await Store.open({ redis, entities: [User], migrating: true });
    return work(store, store.repository(User)).finally(() => store.close());
  }
  const unindexed = shapes.user.map((field) =>
    field.name === 'country' ? { ...field, index: undefined } : field,
  );
  await withStore(unindexed, {}, async (_store, users) => {
    for (let done = 0; done < records; done += LOAD_STEP) {
      const length = Math.min(LOAD_STEP, records - done);
      await users.insertMany(Array.from({ length }, (_, i) => recordOf(unindexed, done + i + 1)));
    }
  });
  const timed = (entity, method) =>
    withStore(shapes.user, entity, async (store, users) => {
      const result = await measure(records, (options) => store[method](options));
      assert.equal(await users.count({ where: { country: { gte: '' } } }), records);
      return result;
    });
  return {
    'index build': await timed({}, 'migrate'),
    check: await timed({}, 'check'),
    'hash to protobuf': await timed({ storage: 'protobuf' }, 'migrate'),
  };
}

export async function run({ size }) {
  const records = size(20_000, 2000);
  const small = await withServer({}, (server) => measureAll(server, records));
  const large = await withServer({}, (server) => measureAll(server, records * 10));
  const tasks = Object.keys(small);
  const targetsOf = (row) => {
    const [one, ten] = [small[row], large[row]];
    const position = (column) => ({ table: 'Upkeep', row, column });
    return [
      ...(row === 'hash to protobuf'
        ? []
        : target(position(`pace / ${formatInteger(AIM)} a second`), ten.throughput / AIM, {
            atLeast: 1,
          })),
      ...target(position('time a record, large / small'), one.throughput / ten.throughput, GROWTH),
      ...target(position('live heap, large / small'), ten.peak / one.peak, GROWTH),
    ];
  };
  const table = (title, cell) => ({
    title,
    head: ['', ...[records, records * 10].map((count) => `${formatInteger(count)} records`)],
    rows: tasks.map((task) => [task, cell(small[task]), cell(large[task])]),
  });
  return {
    notes: [
      'One run each, with one unique and two ordered indexes. The build adds one of the ordered ones.',
    ],
    targets: tasks.flatMap(targetsOf),
    tables: [
      table('Records a second', ({ throughput }) => formatInteger(throughput)),
      table('Peak MiB of live heap', ({ peak }) => formatNumber(peak / 2 ** 20)),
    ],
    data: { small, large },
  };
}
