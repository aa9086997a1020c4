import diagnostics from 'node:diagnostics_channel';

/** How many answers of a run are kept for checking. Keeping all would add garbage collection time. */
const SAMPLES = 50;

/** Every client socket of this process, for counting round trips. */
const sockets = [];
diagnostics.subscribe('net.client.socket', ({ socket }) => sockets.push(socket));

/**
 * Calls `call` once for each input, from `callers` loops that each wait for their last answer.
 * Returns the seconds taken, each call's milliseconds, and evenly spaced `{ input, answer }` pairs.
 */
export async function runCalls(call, inputs, callers) {
  const latencies = new Float64Array(inputs.length);
  const stride = Math.ceil(inputs.length / SAMPLES);
  const samples = [];
  let next = 0;
  const caller = async () => {
    while (next < inputs.length) {
      const position = next++;
      const sent = performance.now();
      const answer = await call(inputs[position]);
      latencies[position] = performance.now() - sent;
      if (position % stride === 0) samples.push({ input: inputs[position], answer });
    }
  };
  const started = performance.now();
  await Promise.all(Array.from({ length: callers }, caller));
  return { seconds: (performance.now() - started) / 1000, latencies, samples };
}

/** Counts the round trips that `work` makes: writes to a socket that follow a read from one. */
export async function countRoundTrips(work) {
  let trips = 0;
  let readAtLastWrite = -1;
  for (const socket of sockets) {
    const { write } = socket;
    socket.write = (...parts) => {
      const read = sockets.reduce((sum, { bytesRead }) => sum + bytesRead, 0);
      if (read !== readAtLastWrite) trips++;
      readAtLastWrite = read;
      return write.apply(socket, parts);
    };
  }
  const result = await work();
  for (const socket of sockets) delete socket.write;
  return { ...result, trips };
}
