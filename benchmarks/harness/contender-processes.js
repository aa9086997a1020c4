import { fork } from 'node:child_process';
import { once } from 'node:events';

function startWorker(name) {
  const child = fork(new URL('worker.js', import.meta.url), {
    execArgv: ['--expose-gc'],
    serialization: 'advanced',
    // A worker's output goes to stderr, because stdout carries the report.
    stdio: ['ignore', 2, 2, 'ipc'],
  });
  const exited = once(child, 'exit').then(([code, signal]) => [
    { failure: `its process ended with ${signal ?? `code ${code}`}` },
  ]);
  return {
    async send(request, argument) {
      child.send({ request, argument }, () => {});
      const [{ result, failure }] = await Promise.race([once(child, 'message'), exited]);
      if (failure) throw new Error(`${name} failed at ${request}: ${failure}`);
      return result;
    },
    async stop() {
      child.kill();
      await exited;
    },
  };
}

/** Starts a contender's processes. `send` sends a request to all of them and returns the results. */
export function startProcesses({ name, processes = 1 }) {
  const workers = Array.from({ length: processes }, () => startWorker(name));
  return {
    count: processes,
    async open(contenderModule, workloadModule, settings) {
      let operations;
      for (const [processIndex, worker] of workers.entries()) {
        operations = await worker.send('open', {
          contenderModule: String(contenderModule),
          workloadModule: String(workloadModule),
          settings: { ...settings, processIndex, processCount: processes },
        });
      }
      return operations;
    },
    send: (request, argument) =>
      Promise.all(workers.map((worker) => worker.send(request, argument))),
    stop: () => Promise.all(workers.map((worker) => worker.stop())),
  };
}
