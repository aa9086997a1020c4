import { seeded } from '../../support/random';
import { rowOf } from './versions';

const EXPECTED = ['DuplicateKeyError', 'UniqueViolationError', 'NotFoundError'];

/** Random writes to users with ids below `ids`, until `stop`. Errors that `tolerated` matches are ignored. */
export function startTraffic(repositories, { ids, ttl = false, tolerated = /^$/ }) {
  let running = true;
  const loops = repositories.flatMap((users, place) =>
    [0, 1, 2].map(async (lane) => {
      const { int, pick, chance } = seeded(place * 10 + lane + 1);
      while (running) {
        const id = int(ids);
        const options = ttl && chance(0.5) ? { ttl: pick([0.005, 0.05, 600]) } : {};
        const write = pick([
          () => users.replace(rowOf(id), options),
          () => users.replace(rowOf(id), options),
          () => users.update(id, { country: pick(['CN', 'US', 'JP']), tags: [`t${int(9)}`] }),
          () => users.update(id, { email: `u${int(ids)}@example.com` }, options),
          () => users.delete(id),
        ]);
        await write().catch((error) => {
          if (!EXPECTED.includes(error.name) && !tolerated.test(error.message)) throw error;
        });
      }
    }),
  );
  const ended = Promise.all(loops);
  ended.catch(() => (running = false));
  return {
    stop() {
      running = false;
      return ended;
    },
  };
}
