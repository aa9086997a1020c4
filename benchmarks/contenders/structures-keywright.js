// Keywright's structures, as the structures workload calls them.
import { requireBuilt } from '../harness/project.js';

const { Store } = requireBuilt('index');

export async function open({ redis: { url, prefix } }) {
  const store = await Store.open({ redis: url, prefix, entities: [] });
  const cache = store.cache('page', { ttl: 3600 });
  const counter = store.counter('reads');
  const sequence = store.sequence('order');
  const locks = store.lock('product');
  const carts = store.map('cart', { type: 'int' });
  const feeds = store.list('feed', { type: String, cap: 20 });
  const jobs = store.queue('jobs', { type: String });
  const likes = store.set('likes');
  const board = store.leaderboard('news');
  const visitors = store.uniqueCounter('visitors');
  return {
    cacheSet: (id, value) => cache.set(id, value),
    cacheGet: (id) => cache.get(id),
    counterIncrement: (id) => counter.increment(id),
    counterGet: (id) => counter.get(id),
    sequenceNext: () => sequence.next(),
    lockAndRelease: async (id) => (await locks.acquire(id)).release(),
    mapSet: (id, field, value) => carts.set(id, field, value),
    mapGet: (id, field) => carts.get(id, field),
    mapEntries: (id) => carts.entries(id),
    listPush: (id, value) => feeds.push(id, value),
    listRange: (id, limit) => feeds.range(id, { limit }),
    async queueCycle(id, value) {
      await jobs.push(id, value);
      return (await jobs.take(id)).ack();
    },
    setAdd: (id, member) => likes.add(id, member),
    setHas: (id, member) => likes.has(id, member),
    boardIncrement: (id, member) => board.increment(id, member),
    boardScore: (id, member) => board.score(id, member),
    boardTop: (id, count) => board.top(id, count),
    uniqueAdd: (id, member) => visitors.add(id, member),
    uniqueCount: (id) => visitors.count(id),
  };
}
