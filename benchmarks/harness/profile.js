import { mkdir, writeFile } from 'node:fs/promises';
import { Session } from 'node:inspector/promises';
import path from 'node:path';

const TOP_FUNCTIONS = 20;

function topFunctions({ nodes, samples }) {
  const locations = new Map(
    nodes.map(({ id, callFrame: { functionName, url, lineNumber } }) => {
      const file = url && `${url.split('/').slice(-3).join('/')}:${lineNumber + 1}`;
      return [id, `${functionName || '(anonymous)'} ${file}`];
    }),
  );
  const hits = new Map();
  for (const id of samples) hits.set(locations.get(id), (hits.get(locations.get(id)) ?? 0) + 1);
  return [...hits]
    .sort((a, b) => b[1] - a[1])
    .slice(0, TOP_FUNCTIONS)
    .map(
      ([location, count]) =>
        `${((100 * count) / samples.length).toFixed(1).padStart(6)}% ${location}`,
    );
}

/** Writes a V8 CPU profile of `work` to `file`, and prints the functions with most self time. */
export async function profile(file, work) {
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.setSamplingInterval', { interval: 250 });
  await session.post('Profiler.start');
  const result = await work();
  const recorded = (await session.post('Profiler.stop')).profile;
  session.disconnect();
  await mkdir(path.dirname(file), { recursive: true });
  await writeFile(file, JSON.stringify(recorded));
  console.error([file, ...topFunctions(recorded)].join('\n'));
  return result;
}
