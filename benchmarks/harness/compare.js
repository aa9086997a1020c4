import path from 'node:path';
import { startProcesses } from './contender-processes.js';
import { Measurement } from './measure.js';
import { HOST, withServer } from './server.js';

const RECORDS_WORKLOAD = new URL('../workloads/records.js', import.meta.url);

/**
 * @typedef {object} Contender
 * @property {string} name
 * @property {'keywright' | 'peer' | 'baseline' | 'reference'} role Ratios are taken against the
 *   best `peer` and the hand-written `baseline`. A `reference` is only shown.
 * @property {Record<string, string>} [roles] Another role for single operations.
 * @property {URL} module Exports `open(settings)`, which gives the workload its client.
 * @property {object} [settings] Laid over the comparison's settings.
 * @property {string[]} [operations] Limits it to some of the comparison's operations.
 * @property {number} [processes] Shares the callers among this many processes.
 *
 * @typedef {object} Comparison
 * @property {Contender[]} contenders At most 16: each has a database of its own.
 * @property {string[]} operations
 * @property {number[]} [callers]
 * @property {object} [settings] Passed to every `open` and `createWorkload`, with `redis` added.
 * @property {URL} [workload] Exports `createWorkload(client, settings)`.
 * @property {number} [rounds]
 * @property {string} [label] Tells a suite's comparisons apart in progress lines and profiles.
 * @property {boolean} [cluster]
 * @property {boolean} [memory] Measures the bytes that each contender's load takes.
 * @property {boolean} [roundTrips] Counts round trips, with one caller.
 * @property {string[]} [probes] Probes of the workload, run once after the rounds.
 * @property {(server: object) => Promise<{ port?: number, stop?: Function } | void>} [before]
 *   Runs before the contenders open. They connect to the `port` that it gives, if any.
 * @property {(server: object) => Promise<unknown>} [after] Its result is kept as `after`.
 */

const selected = (filter, value) => !filter || filter.includes(String(value));

/** Starts at another contender in each round, so that none always follows the same one. */
const rotated = (list, by) => list.map((_, position) => list[(position + by) % list.length]);

async function load({ contender, processes, settings }, server, memory) {
  const [keys, bytes] = [await server.keyCounts(), memory && (await server.bytes())];
  const started = performance.now();
  await processes.ask('load');
  const seconds = (performance.now() - started) / 1000;
  return {
    contender: contender.name,
    role: contender.role,
    seconds,
    keys: (await server.keyCounts()).map((count, node) => count - keys[node]),
    bytesPerRecord: memory ? ((await server.bytes()) - bytes) / settings.records : undefined,
  };
}

/** One list of measurements for each number of callers and operation, most callers first. */
function planHeats(entrants, server, comparison, options) {
  const operations = comparison.operations.filter((name) => selected(options.op, name));
  const callerCounts = options.callers ?? comparison.callers ?? [64];
  return callerCounts
    .toSorted((a, b) => b - a)
    .flatMap((callers) =>
      operations.map((operation) =>
        entrants
          .filter((entrant) => entrant.operations.includes(operation))
          .filter((entrant) => selected(entrant.contender.operations, operation))
          .map((entrant) => new Measurement({ ...entrant, server, operation, callers })),
      ),
    );
}

async function runHeats(heats, comparison, options, progress) {
  const seconds = options.duration / 1000;
  progress('warming up');
  for (const measurement of heats.flat()) {
    await measurement.warmUp(Math.min(seconds, 0.5));
    if (comparison.roundTrips && measurement.callers === 1) await measurement.countRoundTrips();
  }
  const rounds = options.rounds ?? comparison.rounds ?? 5;
  const profiles = options.profile && path.join(options.profile, comparison.label ?? '');
  for (let round = 0; round < rounds; round++) {
    progress(`round ${round + 1} of ${rounds}`);
    for (const measurement of heats.flatMap((heat) => rotated(heat, round))) {
      await measurement.round(seconds, profiles);
    }
  }
  return heats.flat().map((measurement) => measurement.summary());
}

async function runProbes(entrants, names = []) {
  const probes = [];
  for (const { contender, processes } of entrants) {
    for (const probe of names) {
      const [result] = await processes.ask('probe', probe);
      probes.push({ contender: contender.name, probe, result });
    }
  }
  return probes;
}

async function open(entrant, position, ports, { cluster, settings, workload }) {
  const { contender, processes } = entrant;
  const redis = cluster
    ? { nodes: ports.map((port) => ({ host: HOST, port })), prefix: `app${position}` }
    : { url: `redis://${HOST}:${ports[0]}/${position}`, prefix: 'app' };
  const merged = { ...settings, ...contender.settings, redis };
  const operations = await processes.open(contender.module, workload ?? RECORDS_WORKLOAD, merged);
  return { ...entrant, settings: merged, operations };
}

/**
 * Runs contenders against each other on one fresh server, within the command line's filters.
 * @param {Comparison} comparison
 */
export async function compare(comparison, options) {
  const progress = (step) => options.progress([comparison.label, step].filter(Boolean).join(': '));
  const contenders = comparison.contenders.filter(({ name }) => selected(options.contender, name));
  const wanted = comparison.operations.some((name) => selected(options.op, name));
  if (contenders.length === 0 || !wanted) return { results: [], loads: [], probes: [] };

  return withServer(comparison, async (server) => {
    const route = await comparison.before?.(server);
    const ports = route?.port ? [route.port] : server.ports;
    const started = contenders.map((contender) => ({
      contender,
      processes: startProcesses(contender),
    }));
    try {
      progress('loading');
      const entrants = await Promise.all(
        started.map((entrant, position) => open(entrant, position, ports, comparison)),
      );
      const loads = [];
      for (const entrant of entrants) loads.push(await load(entrant, server, comparison.memory));
      const heats = planHeats(entrants, server, comparison, options);
      const results = await runHeats(heats, comparison, options, progress);
      const probes = await runProbes(entrants, comparison.probes);
      return { results, loads, probes, after: await comparison.after?.(server) };
    } finally {
      await Promise.all(started.map(({ processes }) => processes.stop()));
      await route?.stop?.();
    }
  });
}
