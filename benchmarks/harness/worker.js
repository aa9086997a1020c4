// A contender's child process. It handles its parent's requests one at a time.
import { countRoundTrips, runCalls } from './run-calls.js';
import { profile } from './profile.js';

let client;
let workload;
let pending;

async function run(callers, instrument) {
  const { operation, inputs } = pending;
  const { samples, ...timing } = await instrument(() => runCalls(operation.call, inputs, callers));
  pending.samples = samples;
  return timing;
}

const requests = {
  async open({ contenderModule, workloadModule, settings }) {
    client = await (await import(contenderModule)).open(settings);
    workload = await (await import(workloadModule)).createWorkload(client, settings);
    return Object.keys(workload.operations).filter((name) => workload.operations[name]);
  },
  load: () => workload.load?.(),
  async prepare({ name, count, callers }) {
    const operation = workload.operations[name];
    pending = { operation, inputs: await operation.prepare(count) };
    client.expectCallers?.(callers);
    // Two minor collections promote the inputs to the old generation before the clock starts.
    for (let pass = 0; pass < 2; pass++) globalThis.gc({ type: 'minor' });
  },
  time: ({ callers, profileFile }) =>
    run(callers, (work) => (profileFile ? profile(profileFile, work) : work())),
  countRoundTrips: () => run(1, countRoundTrips),
  async check() {
    await pending.operation.check(pending.samples, pending.inputs);
    pending = undefined;
  },
  probe: (name) => workload.probes[name](),
};

process.on('message', async ({ request, argument }) => {
  try {
    process.send({ result: await requests[request](argument) });
  } catch (error) {
    process.send({ failure: error.stack ?? String(error) });
  }
});
process.on('disconnect', () => process.exit());
