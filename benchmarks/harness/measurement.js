import path from 'node:path';
import { median, quantile, sum } from './statistics.js';

const ROUND_TRIP_CALLS = 20;

/** Measures one contender at one operation and number of callers, a round at a time. */
export class Measurement {
  #rounds = [];
  #rate = 0;
  #roundTrips;

  constructor({ contender, processes, server, operation, callers }) {
    Object.assign(this, { contender, processes, server, operation, callers });
  }

  /** Warms up for `seconds` per process, in growing runs. The last rate sizes the first round. */
  async warmUp(seconds) {
    for (let spent = 0; spent < seconds * this.processes.count;) {
      spent += (await this.#run(this.#callsIn(Math.min(seconds / 2, spent * 3)))).seconds;
    }
  }

  async countRoundTrips() {
    await this.#prepare(ROUND_TRIP_CALLS);
    const [{ trips }] = await this.processes.send('countRoundTrips');
    await this.processes.send('check');
    this.#roundTrips = trips / ROUND_TRIP_CALLS;
  }

  async round(seconds, profileFolder) {
    const name = `${this.contender.name}-${this.operation}-${this.callers}.cpuprofile`;
    const profileFile = profileFolder && path.join(profileFolder, name);
    this.#rounds.push(await this.#run(this.#callsIn(seconds), profileFile));
  }

  /** Medians over the rounds. `spread` is half the range of throughput, as a share of its median. */
  summary() {
    const all = (metric) => this.#rounds.map((round) => round[metric]);
    const rates = all('throughput');
    const nodeSeconds = this.server.ports.map((_, node) =>
      sum(all('nodeSeconds').map((seconds) => seconds[node])),
    );
    return {
      contender: this.contender.name,
      role: this.contender.roles?.[this.operation] ?? this.contender.role,
      operation: this.operation,
      callers: this.callers,
      throughput: median(rates),
      spread: (Math.max(...rates) - Math.min(...rates)) / 2 / median(rates),
      rounds: rates,
      p50Ms: median(all('p50Ms')),
      p99Ms: median(all('p99Ms')),
      serverMicroseconds: median(all('serverMicroseconds')),
      serverShares: nodeSeconds.map((seconds) => seconds / sum(nodeSeconds)),
      evenness: median(all('evenness')),
      roundTrips: this.#roundTrips,
    };
  }

  #callsIn(seconds) {
    return Math.max(Math.ceil(this.#rate * seconds), this.callers * 2, 8);
  }

  #prepare(count) {
    return this.processes.send('prepare', { name: this.operation, count, callers: this.callers });
  }

  async #run(calls, profileFile) {
    const { processes, server } = this;
    await this.#prepare(Math.ceil(calls / processes.count));
    const before = await server.cpuSeconds();
    const callers = Math.ceil(this.callers / processes.count);
    const timings = await processes.send('time', { callers, profileFile });
    const nodeSeconds = (await server.cpuSeconds()).map((after, node) => after - before[node]);
    await processes.send('check');

    const latencies = timings.flatMap((timing) => [...timing.latencies]);
    const durations = timings.map((timing) => timing.seconds);
    const seconds = Math.max(...durations);
    this.#rate = latencies.length / seconds;
    return {
      seconds,
      nodeSeconds,
      throughput: this.#rate,
      p50Ms: quantile(latencies, 0.5),
      p99Ms: quantile(latencies, 0.99),
      serverMicroseconds: (sum(nodeSeconds) * 1e6) / latencies.length,
      // The slowest process's throughput as a share of the fastest's.
      evenness: Math.min(...durations) / seconds,
    };
  }
}
